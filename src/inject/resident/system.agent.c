/* What only the kernel or the C library knows: time, and who is running where. */
#include <sys/prctl.h>
#include <time.h>

#include "inject/resident/internal.h"

#define COMMAND_NAME_SIZE 16
/* The kernel keeps each CPU's number in the limit of this segment. */
#define CPU_SEGMENT 0x7b
#define CPU_NUMBER_MASK 0xfff
/* Whoever holds a slot or a bucket needs only one turn on a CPU to let go of it. */
#define LONGEST_WAIT_NS NS_PER_SECOND

int64_t system_call(const struct resident *resident, int64_t number, const uint64_t arguments[6])
{
    if (resident->is_confined)
        return -EPERM;
    register uint64_t fourth __asm__("r10") = arguments[3];
    register uint64_t fifth __asm__("r8") = arguments[4];
    register uint64_t sixth __asm__("r9") = arguments[5];
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
                       "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

static inline uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)(time.tv_sec * NS_PER_SECOND + time.tv_nsec);
}

uint64_t now_ns(const struct resident *resident)
{
    struct timespec now = { 0 };
    int (*by_vdso)(int clock, void *time) = LOAD(resident->clock_gettime);
    if (by_vdso)
        by_vdso(CLOCK_MONOTONIC, &now);
    else
        SYSTEM(resident, clock_gettime, CLOCK_MONOTONIC, (uintptr_t)&now);
    return nanoseconds(now) - (uint64_t)resident->clock_offset_ns;
}

uint32_t own_tid(const struct resident *resident)
{
    if (resident->layout.tid_offset)
        return (uint32_t)thread_word(resident->layout.tid_offset);
    int64_t tid = SYSTEM(resident, gettid, 0);
    return tid > 0 ? (uint32_t)tid : 0;
}

uint64_t thread_pointer(const struct resident *resident)
{
    return resident->layout.tid_offset ? thread_word(0) : 0;
}

uint32_t cpu_by_segment(const struct resident *resident)
{
    uint32_t limit = 0;
    __asm__ volatile("lsl %1, %0" : "+r"(limit) : "r"(CPU_SEGMENT) : "cc");
    return (limit & CPU_NUMBER_MASK) % resident->cpu_count;
}

bool give_way(const struct resident *resident, uint64_t *since_ns)
{
    uint64_t now = now_ns(resident);
    if (!*since_ns)
        *since_ns = now;
    /* Yielding would not help a holder whose priority is lower. */
    struct timespec moment = { .tv_nsec = 1 };
    int64_t result = now - *since_ns < LONGEST_WAIT_NS / 1000
                         ? SYSTEM(resident, sched_yield, 0)
                         : SYSTEM(resident, nanosleep, (uintptr_t)&moment);
    return result != -EPERM && now - *since_ns < LONGEST_WAIT_NS;
}

HELPER(clock)
{
    return now_ns(firing->resident);
}

HELPER(random)
{
    uint64_t state = __sync_add_and_fetch(&firing->resident->random, HASH_MULTIPLIER);
    return (uint32_t)hash_word(hash_word(0, state), 0);
}

HELPER(identity)
{
    const struct resident *resident = firing->resident;
    struct timespec time = { 0 };
    switch (a) {
    case IDENTITY_PID:
        return resident->pid;
    case IDENTITY_TID:
        return own_tid(resident);
    case IDENTITY_PPID:
        return (uint32_t)SYSTEM(resident, getppid, 0);
    case IDENTITY_UID:
        return (uint32_t)SYSTEM(resident, getuid, 0);
    case IDENTITY_GID:
        return (uint32_t)SYSTEM(resident, getgid, 0);
    case IDENTITY_THREAD_POINTER:
        return thread_pointer(resident);
    default:
        SYSTEM(resident, clock_gettime, CLOCK_THREAD_CPUTIME_ID, (uintptr_t)&time);
        return nanoseconds(time);
    }
}

HELPER(command_name)
{
    zero_words(pointer_at(a), COMMAND_NAME_SIZE);
    return (uint64_t)SYSTEM(firing->resident, prctl, PR_GET_NAME, a);
}

HELPER(descends_from)
{
    const struct resident *resident = firing->resident;
    bool is_found = b == resident->pid;
    for (size_t i = 0; i < RESIDENT_ANCESTORS && resident->ancestors[i]; i++)
        is_found |= b == resident->ancestors[i];
    return is_found;
}
