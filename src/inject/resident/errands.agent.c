/* What the resident does for the tracer, and not for the script. */
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#include "inject/resident/internal.h"

#define GET_FS 0x1003
/* For a tracer that lives but does not answer. Placing thousands of probes takes seconds. */
#define GATE_WAIT_NS (10 * NS_PER_SECOND)
#define GATE_NAP_NS (NS_PER_SECOND / 20)

void ring_bell(const struct resident *resident, enum bell_reason reason)
{
    uint32_t *bell = &resident->post->bell;
    if (!(LOAD(*bell) & reason) && !__sync_fetch_and_or(bell, reason))
        SYSTEM(resident, futex, (uintptr_t)bell, FUTEX_WAKE, 1);
}

HELPER(ring)
{
    ring_bell(firing->resident, BELL_RECORDS);
    return 0;
}

/* Waits a little for the turn to change. False if it is time to give up. */
static bool nap(const struct resident *resident, uint32_t turn, uint64_t since_ns)
{
    struct post *post = resident->post;
    if (!resident->is_live || (LOAD(post->owner) & POST_OWNER_DIED) ||
        now_ns(resident) - since_ns > GATE_WAIT_NS)
        return false;
    struct timespec time = { .tv_nsec = GATE_NAP_NS };
    return SYSTEM(resident, futex, (uintptr_t)&post->turn, FUTEX_WAIT, turn, (uintptr_t)&time) !=
           -EPERM;
}

static bool converse(const struct resident *resident, uint64_t since_ns)
{
    struct post *post = resident->post;
    for (uint32_t turn = GATE_TAKEN; turn != GATE_ANSWERED; turn = LOAD(post->turn)) {
        if (turn == GATE_MAP)
            post->address =
                (uint64_t)SYSTEM(resident, mmap, post->address, post->size, PROT_READ | PROT_EXEC,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, UINT64_MAX);
        if (turn == GATE_MAP || turn == GATE_TAKEN) {
            STORE(post->turn, GATE_ASKED);
            ring_bell(resident, BELL_GATE);
        }
        if (!nap(resident, GATE_ASKED, since_ns))
            return false;
    }
    return true;
}

void wait_at_gate(const struct resident *resident, enum errand errand, uint64_t argument)
{
    struct post *post = resident->post;
    /* A tracer that has been stopped gets to hold the process up only once. */
    if (resident->is_confined || LOAD(post->is_unattended)) {
        __sync_fetch_and_add(&post->misses, 1);
        return;
    }
    /* A signal handler could come to the gate again, or jump away with it taken. */
    uint64_t all = UINT64_MAX, former = 0, since_ns = now_ns(resident);
    SYSTEM(resident, rt_sigprocmask, SIG_BLOCK, (uintptr_t)&all, (uintptr_t)&former, sizeof(all));
    bool has_turn;
    while (!(has_turn = SWAP_IF(post->turn, GATE_FREE, GATE_TAKEN)) &&
           nap(resident, LOAD(post->turn), since_ns)) {
    }
    if (has_turn) {
        post->errand = errand;
        post->argument = argument;
        post->tid = (uint32_t)SYSTEM(resident, gettid, 0);
        SYSTEM(resident, arch_prctl, GET_FS, (uintptr_t)&post->thread_pointer);
    }
    if (!has_turn || !converse(resident, since_ns)) {
        STORE(post->is_unattended, true);
        __sync_fetch_and_add(&post->misses, 1);
    }
    if (has_turn) {
        STORE(post->turn, GATE_FREE);
        SYSTEM(resident, futex, (uintptr_t)&post->turn, FUTEX_WAKE, INT32_MAX);
    }
    SYSTEM(resident, rt_sigprocmask, SIG_SETMASK, (uintptr_t)&former, 0, sizeof(former));
}

/* libseccomp first asks what the kernel supports, with calls that install nothing. */
static bool installs_filter(const struct native_firing *firing)
{
    enum {
        SAVED_RCX = 11,
        SAVED_RDX
    };
    const uint64_t *saved = firing->registers;
    if (firing->cookie == ERRAND_PRCTL)
        return (int)saved[SAVED_RDI] == PR_SET_SECCOMP &&
               (saved[SAVED_RSI] == SECCOMP_MODE_STRICT || saved[SAVED_RDX]);
    return saved[SAVED_RDI] == SYS_seccomp &&
           ((uint32_t)saved[SAVED_RSI] == SECCOMP_SET_MODE_STRICT
                ? !(uint32_t)saved[SAVED_RDX]
                : (uint32_t)saved[SAVED_RSI] == SECCOMP_SET_MODE_FILTER && saved[SAVED_RCX]);
}

/* The vDSO reads the time stamp counter, and would get SIGSEGV. Strict seccomp forbids that too. */
static bool forbids_counter(const struct native_firing *firing)
{
    uint64_t first = firing->registers[SAVED_RDI], second = firing->registers[SAVED_RSI];
    if (firing->cookie == ERRAND_SYSCALL)
        return first == SYS_seccomp && (uint32_t)second == SECCOMP_SET_MODE_STRICT &&
               installs_filter(firing);
    return ((int)first == PR_SET_TSC && second == PR_TSC_SIGSEGV) ||
           ((int)first == PR_SET_SECCOMP && second == SECCOMP_MODE_STRICT);
}

static bool calls_exec(const struct native_firing *firing)
{
    uint64_t number = firing->registers[SAVED_RDI];
    return firing->cookie == ERRAND_SYSCALL && (number == SYS_execve || number == SYS_execveat);
}

void run_errand(struct native_firing *firing)
{
    struct resident *resident = firing->resident;
    switch (firing->cookie) {
    case ERRAND_NONE:
    case ERRAND_FORKED:
        break;
    case ERRAND_FORK:
        provide_for_child(firing);
        break;
    case ERRAND_SPAWN:
        __sync_fetch_and_add(&resident->spawners, 1);
        break;
    case ERRAND_SPAWNED:
        /* The call may have begun before the tracer came. */
        for (uint32_t count = 1; count && !SWAP_IF(resident->spawners, count, count - 1);)
            count = LOAD(resident->spawners);
        break;
    case ERRAND_PRCTL:
    case ERRAND_SYSCALL:
        if (forbids_counter(firing))
            STORE(resident->clock_gettime, NULL);
        if (installs_filter(firing)) {
            resident->is_confined = true;
            resident->post->is_confined = true;
        } else if (calls_exec(firing)) {
            wait_at_gate(resident, ERRAND_EXEC, 0);
        }
        break;
    default:
        wait_at_gate(resident, firing->cookie, firing->registers[SAVED_RDI]);
    }
}
