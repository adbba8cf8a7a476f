/* From a hook to the clauses, and the helpers that are about the firing itself. */
#include "inject/resident/frame.h"
#include "inject/resident/internal.h"
#include "runtime/operands.h"

#define LARGEST_SIGNAL 64
#define GET_FS 0x1003

_Static_assert(sizeof(struct native_firing) == FIRING_SIZE &&
                   offsetof(struct native_firing, registers[ROW_FLAGS]) == FIRING_FLAGS &&
                   offsetof(struct native_firing, signal) == FIRING_SIGNAL,
               "entry.S is out of step");

/* What a trampoline leaves above the firing. */
struct hook_frame {
    uint64_t return_address, cookie, address;
    uint8_t red_zone[RED_ZONE];
};

extern char resident_image[] __attribute__((visibility("hidden")));

/* Not below the count of CPUs, if the C library does not keep it. */
static inline uint32_t known_cpu(const struct resident *resident)
{
    int64_t offset = resident->layout.cpu_offset;
    return offset ? (uint32_t)thread_word(offset) : UINT32_MAX;
}

static inline void run(struct native_firing *firing, native_program *program)
{
    const struct resident *resident = firing->resident;
    uint32_t cpu = known_cpu(resident);
    firing->cpu = cpu < resident->cpu_count ? cpu : cpu_by_segment(resident);
    program(0, 0, 0, 0, 0, firing);
}

void resident_raise(const struct native_firing *firing)
{
    SYSTEM(firing->resident, kill, firing->resident->own_pid, firing->signal);
}

/* The process can write to the rows, but that must do it no more harm than a wrong value. */
static inline const void *in_rows(const struct resident *resident, uint64_t offset)
{
    return resident->rows + (offset < resident->rows_size ? offset : 0);
}

static inline uint64_t register_value(const struct native_firing *firing, uint8_t number)
{
    return number < NATIVE_REGISTERS ? firing->registers[number] : 0;
}

static __attribute__((noinline)) uint64_t segment_base(const struct resident *resident)
{
    uint64_t base = thread_pointer(resident);
    if (!base)
        SYSTEM(resident, arch_prctl, GET_FS, (uintptr_t)&base);
    return base;
}

static inline uint64_t operand_sum(const struct native_firing *firing,
                                   const struct row_operand *operand)
{
    uint64_t sum = (uint64_t)operand->displacement + register_value(firing, operand->base) +
                   register_value(firing, operand->index) * operand->scale;
    return operand->is_thread_local ? sum + segment_base(firing->resident) : sum;
}

static bool leaves_function(const struct native_firing *firing)
{
    const struct probe_row *row = in_rows(firing->resident, firing->cookie);
    const struct row_operand *operand = in_rows(firing->resident, row->target);
    uint64_t target = operand_sum(firing, operand);
    return (!operand->is_memory || read_memory(firing, &target, sizeof(target), target)) &&
           target_is_outside(row, firing->registers[ROW_RIP], target);
}

static bool fires_after_all(struct native_firing *firing)
{
    struct resident *resident = firing->resident;
    if (LOAD(resident->post->owner) & POST_OWNER_DIED) {
        resident->is_live = false;
        return false;
    }
    if (resident->spawners && !resident->is_confined &&
        SYSTEM(resident, getpid, 0) != resident->own_pid)
        return false;
    if (firing->cookie < ERRAND_LIMIT) {
        run_errand(firing);
        return false;
    }
    if (!(firing->cookie & COOKIE_HAS_GUARD))
        return true;
    firing->cookie -= COOKIE_HAS_GUARD;
    return leaves_function(firing);
}

static __attribute__((noinline)) void fire_with_care(struct native_firing *firing)
{
    if (fires_after_all(firing))
        run(firing, firing->resident->program);
}

/* The usual way through needs no frame, and ends in a jump to the clauses. */
void resident_fire(struct native_firing *firing)
{
    struct resident *resident = pointer_at((uintptr_t)resident_image - RESIDENT_PAGE);
    const struct hook_frame *frame = (const void *)(firing + 1);
    uint32_t cookie = (uint32_t)frame->cookie;
    firing->signal = firing->error_number = 0;
    if (__builtin_expect(!resident->is_live, false)) {
#ifndef CODE_IS_UNPATCHED
        if (cookie == ERRAND_FORKED)
            inherit_from_parent(resident);
#endif
        return;
    }
    firing->resident = resident;
    firing->cookie = cookie;
    firing->registers[ROW_RIP - 1] = UINT64_MAX; /* it is in no system call */
    firing->registers[ROW_RIP] = frame->address;
    firing->registers[ROW_RIP + 1] = USER_CODE_SEGMENT;
    firing->registers[SAVED_RSP] = (uintptr_t)(frame + 1);
    firing->registers[SAVED_RSP + 1] = USER_DATA_SEGMENT;
    uint32_t cpu = firing->cpu = known_cpu(resident);
    uint32_t doubts = (cookie & COOKIE_HAS_GUARD) | resident->spawners |
                      (LOAD(resident->post->owner) & POST_OWNER_DIED);
    if (__builtin_expect(doubts || cookie < ERRAND_LIMIT || cpu >= resident->cpu_count, false))
        fire_with_care(firing);
    else
        resident->program(0, 0, 0, 0, 0, firing);
}

void resident_fire_program(struct native_firing *firing, native_program *program)
{
    firing->signal = 0;
    run(firing, program);
    if (firing->signal)
        resident_raise(firing);
}

static __attribute__((noinline)) uint64_t any_operand(const struct native_firing *firing,
                                                      const struct row_operand *operand)
{
    uint64_t sum = operand_sum(firing, operand);
    return operand->is_memory ? sum : operand_extended(sum, operand);
}

/* The value of the operand at offset a, or its address if it is in memory. */
HELPER(operand)
{
    const struct row_operand *operand = in_rows(firing->resident, a);
    if (operand->index != ROW_NO_REGISTER || operand->size != sizeof(uint64_t) ||
        operand->is_thread_local)
        return any_operand(firing, operand);
    return (uint64_t)operand->displacement + register_value(firing, operand->base);
}

HELPER(cpu)
{
    return firing->cpu;
}

HELPER(raise)
{
    if (a > LARGEST_SIGNAL || firing->resident->is_confined)
        return 1;
    firing->signal = (uint32_t)a;
    return 0;
}

/* Calls b with context c up to a times, until it gives something other than 0. */
HELPER(repeat)
{
    native_program *step = (native_program *)pointer_at(b);
    uint64_t round = 0;
    while (round < (uint32_t)a && !step(round++, c, 0, 0, 0, firing)) {
    }
    return round;
}

/* Unlike the kernel's, these firings are often preempted, so all slots may be taken for a while. */
HELPER(claim_slot)
{
    struct resident *resident = firing->resident;
    const struct native_map *cpus = &resident->maps[MAP_cpus];
    struct cpu_state *cpu = (void *)(cpus->values + (uint64_t)firing->cpu * cpus->value_size);
    uint64_t since_ns = 0;
    do {
        for (uint32_t slot = 0; slot < resident->slot_count; slot++)
            if (!LOAD(cpu->slot_busy[slot]) && SWAP_IF(cpu->slot_busy[slot], 0, 1))
                return slot;
    } while (!resident->is_starved && give_way(resident, &since_ns));
    resident->is_starved = true;
    __sync_fetch_and_add(&cpu->drops[DROP_NO_SLOT], 1);
    return NOT_FOUND;
}
