/*
 * A firing that a signal handler leaves by longjmp(), or whose thread is cancelled, never gives its
 * slot back. The consumer would wait for it for ever, and later firings would run out of slots.
 */
#include "trace/native/native.h"

/* As long as the consumer waits. It doubles whenever a search proves fruitless. */
#define FIRST_PATIENCE_NS NS_PER_S
#define MOST_DOUBLINGS 10

/* Clears the suspects that are free now, or makes those that are busy suspects. */
static bool has_suspects(struct residence *residence, bool starts_over)
{
    struct native_map cpus =
        world_map(residence->world, MAP_cpus, (uintptr_t)residence->world->start);
    uint32_t any = 0;
    for (uint64_t cpu = 0; cpu < cpus.entries; cpu++) {
        const struct cpu_state *state = (const void *)(cpus.values + cpu * cpus.value_size);
        uint32_t busy = 0;
        for (size_t slot = 0; slot < MAX_SLOTS; slot++)
            if (__atomic_load_n(&state->slot_busy[slot], __ATOMIC_RELAXED))
                busy |= 1U << slot;
        uint32_t *suspects = &residence->watch.suspects[cpu];
        *suspects = starts_over ? busy : *suspects & busy;
        any |= *suspects;
    }
    return any;
}

static bool free_slots(struct frozen *frozen, void *context, struct error *err)
{
    struct injection *injection = context;
    (void)err;
    if (!journal_see_threads_out(&injection->journal, frozen))
        return false;
    world_forget_threads(injection->world, 0);
    memory_write(injection->memory, injection->station + offsetof(struct resident, is_starved),
                 &(bool){ false }, sizeof(bool));
    return true;
}

static bool reclaim(struct native_run *native, const struct residence *residence)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct user_process process;
    struct error ignored;
    /* Breakpoints would miss events meanwhile, and a stopped process must not be nudged. */
    return !residence->injection->keeper && tracee_state(residence->pid) != 'T' &&
           user_probes_read_process(native->run->user->probes, residence->pid, &arena, &process,
                                    &ignored) &&
           !may_preempt_coroutines(&process) &&
           freeze_process(residence->pid, free_slots, residence->injection, &ignored);
}

bool watch_slots(struct native_run *native)
{
    bool is_watching = false;
    VEC_EACH (each, &native->residences) {
        struct residence *residence = *each;
        struct slot_watch *watch = &residence->watch;
        if (!residence->injection)
            continue;
        if (!watch->suspects)
            watch->suspects =
                NEW_ARRAY(&native->arena, uint32_t, native->run->image.geometry.cpu_count);
        if (!has_suspects(residence, !watch->since_ns)) {
            watch->since_ns = 0;
        } else if (!watch->since_ns) {
            watch->since_ns = monotonic_ns();
        } else if (monotonic_ns() - watch->since_ns > (uint64_t)FIRST_PATIENCE_NS
                                                          << watch->failures) {
            watch->failures =
                reclaim(native, residence) ? 0 : MIN(watch->failures + 1, MOST_DOUBLINGS);
            watch->since_ns = 0;
        }
        is_watching |= watch->since_ns && !watch->failures;
    }
    return is_watching;
}
