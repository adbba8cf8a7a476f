#include "consumer/halves.h"

#include <string.h>
#include <time.h>

#define SPINS_BEFORE_SLEEPING 2000
#define SLEEP_NS 50000
#define PATIENCE_NS NS_PER_S

struct handover {
    bool is_switched;    /* the inactive half holds data that has not been taken */
    bool is_overdue;     /* the switch was in an earlier pass, so the active half has data too */
    uint32_t busy_slots; /* a bit for each slot not seen free since the wait began */
    unsigned old_half;   /* kept here, since shared memory can be scribbled on */
};

static uint64_t load(const uint64_t *word)
{
    return __atomic_load_n(word, __ATOMIC_SEQ_CST);
}

void buffer_set_init(struct buffer_set *set, const struct shared_memory *memory,
                     enum buffer_kind kind)
{
    size_t cpu_count = memory->geometry.cpu_count;
    *set = (struct buffer_set){
        .memory = memory,
        .kind = kind,
        .handovers = must_calloc(cpu_count, sizeof(struct handover)),
        .taken = must_calloc(2 * cpu_count, sizeof(struct half)),
    };
}

void buffer_set_free(struct buffer_set *set)
{
    free(set->handovers);
    free(set->taken);
}

/* NULL if the CPU has no such buffer. */
static struct buffer_state *state_of(const struct buffer_set *set, uint32_t cpu)
{
    const struct cpu_memory *memory = &set->memory->cpus[cpu];
    return memory->state && memory->halves[set->kind][0] ? &memory->state->buffers[set->kind]
                                                         : NULL;
}

static size_t capacity_of(const struct buffer_set *set, uint32_t cpu)
{
    const struct geometry *geometry = &set->memory->geometry;
    if (set->kind != BUFFER_RECORDS)
        return geometry->entries_capacity;
    uint32_t own = set->memory->cpus[cpu].record_capacity;
    return own ? own : geometry->record_capacity;
}

static uint32_t all_slots(const struct buffer_set *set)
{
    return (uint32_t)((UINT64_C(1) << MIN(set->memory->geometry.slot_count, MAX_SLOTS)) - 1);
}

/* Those of `slots` that are busy now. */
static uint32_t busy_among(const struct buffer_set *set, uint32_t cpu, uint32_t slots)
{
    const uint32_t *busy = set->memory->cpus[cpu].state->slot_busy;
    for (uint32_t left = slots; left; left &= left - 1) {
        int slot = __builtin_ctz(left);
        if (!__atomic_load_n(&busy[slot], __ATOMIC_SEQ_CST))
            slots &= ~(1U << slot);
    }
    return slots;
}

static bool is_empty(const struct buffer_set *set, uint32_t cpu, unsigned half)
{
    if (load(&state_of(set, cpu)->used[half]))
        return false;
    if (set->kind == BUFFER_RECORDS)
        return true;
    const uint64_t *keyless = (const void *)set->memory->cpus[cpu].halves[set->kind][half];
    for (size_t i = 0; i < set->memory->geometry.index_offset / sizeof(*keyless); i++)
        if (load(&keyless[i]))
            return false;
    return true;
}

static void begin_handover(struct buffer_set *set, uint32_t cpu)
{
    struct handover *handover = &set->handovers[cpu];
    if (handover->is_switched)
        handover->is_overdue = true;
    else
        handover->busy_slots = all_slots(set);
}

static void switch_halves(struct buffer_set *set, uint32_t cpu)
{
    struct handover *handover = &set->handovers[cpu];
    struct buffer_state *state = state_of(set, cpu);
    unsigned active = load(&state->active) & 1;
    if (handover->is_switched || (!handover->busy_slots && is_empty(set, cpu, active)))
        return;
    __atomic_store_n(&state->active, active ^ 1, __ATOMIC_SEQ_CST);
    *handover =
        (struct handover){ .is_switched = true, .busy_slots = all_slots(set), .old_half = active };
}

/* While tracing runs, a slot that has outlasted one wait does not stall later passes as well. */
static bool any_firing_remains(struct buffer_set *set, enum taking taking)
{
    bool remains = false;
    for (uint32_t cpu = 0; cpu < set->memory->geometry.cpu_count; cpu++) {
        struct handover *handover = &set->handovers[cpu];
        if (handover->busy_slots)
            handover->busy_slots = busy_among(set, cpu, handover->busy_slots);
        if (handover->busy_slots && !(handover->is_overdue && taking == TAKE_RUNNING))
            remains = true;
    }
    return remains;
}

static void wait_for_firings(struct buffer_set *set, enum taking taking, uint64_t deadline_ns)
{
    for (int spin = 0; spin < SPINS_BEFORE_SLEEPING; spin++) {
        if (!any_firing_remains(set, taking))
            return;
        __builtin_ia32_pause();
    }
    /* The firing was preempted, perhaps by this very thread. */
    while (any_firing_remains(set, taking) && monotonic_ns() < deadline_ns)
        nanosleep(&(struct timespec){ .tv_nsec = SLEEP_NS }, NULL);
}

static void take_half(struct buffer_set *set, uint32_t cpu, unsigned half)
{
    uint64_t *used = &state_of(set, cpu)->used[half];
    uint64_t size = load(used);
    set->taken[set->taken_count++] = (struct half){
        .bytes = set->memory->cpus[cpu].halves[set->kind][half],
        .used = used,
        .size = MIN(size, capacity_of(set, cpu)),
        .cpu = cpu,
    };
}

static void end_handover(struct buffer_set *set, uint32_t cpu, enum taking taking)
{
    struct handover *handover = &set->handovers[cpu];
    if (taking == TAKE_RING) {
        unsigned active = load(&state_of(set, cpu)->active) & 1;
        take_half(set, cpu, active ^ 1);
        take_half(set, cpu, active);
    } else if (handover->is_switched) {
        if (handover->busy_slots && taking == TAKE_RUNNING)
            return;
        take_half(set, cpu, handover->old_half);
        if (handover->is_overdue && taking == TAKE_STOPPED)
            take_half(set, cpu, handover->old_half ^ 1);
    }
    *handover = (struct handover){ 0 };
}

void buffer_set_take(struct buffer_set *set, enum taking taking)
{
    uint32_t cpu_count = set->memory->geometry.cpu_count;
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        if (state_of(set, cpu))
            begin_handover(set, cpu);
    /*
     * A firing may have taken its timestamp and not yet chosen a half. Switching under it would
     * put its data in the new half, behind later data from other CPUs, so it is waited out first.
     */
    uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;
    wait_for_firings(set, taking, deadline_ns);
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        if (state_of(set, cpu) && taking != TAKE_RING)
            switch_halves(set, cpu);
    wait_for_firings(set, taking, deadline_ns);
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
        if (state_of(set, cpu))
            end_handover(set, cpu, taking);
}

void buffer_set_release(struct buffer_set *set)
{
    const struct geometry *geometry = &set->memory->geometry;
    for (size_t i = 0; i < set->taken_count; i++) {
        const struct half *half = &set->taken[i];
        /* With no entries the index is still empty, and its pages need not be touched. */
        if (set->kind == BUFFER_AGGREGATIONS && half->size)
            memset(half->bytes + geometry->index_offset, 0,
                   geometry->entries_offset - geometry->index_offset + half->size);
        __atomic_store_n(half->used, 0, __ATOMIC_SEQ_CST);
    }
    set->taken_count = 0;
}

bool buffer_set_is_filling(const struct buffer_set *set)
{
    for (uint32_t cpu = 0; cpu < set->memory->geometry.cpu_count; cpu++) {
        const struct buffer_state *state = state_of(set, cpu);
        uint64_t used = state ? load(&state->used[load(&state->active) & 1]) : 0;
        if (used && used >= capacity_of(set, cpu) / 4)
            return true;
    }
    return false;
}
