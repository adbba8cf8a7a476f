/* One step backwards. */
#include <string.h>

#include "replay/timeline/internal.h"

static bool recall_step(const struct timeline *timeline, struct instant after,
                        struct instant *before)
{
    VEC_EACH (step, &timeline->steps) {
        *before = step->before;
        if (!instant_compare(step->after, after))
            return true;
    }
    return false;
}

/* Steps through the tick before, and keeps what it learns for the steps back that will follow. */
static bool find_step(struct timeline *timeline, struct instant after, struct instant *before,
                      struct error *err)
{
    struct replayer *replayer = timeline->replayer;
    struct instant near = { after.event, after.thread, after.ticks - (after.ticks > 0), 0,
                            NO_COUNT };
    struct journey journey = { after, after };
    struct pace pace = { .events = 1, .iterations = STRIDE_ITERATIONS };
    if (!timeline_seek(timeline, near, err))
        return false;
    /* With no step to make, it was an event that the agent replayed. */
    *before = (struct instant){ after.event - 1, after.thread, AT_EVENT };
    timeline->steps.count = 0;
    while (!replay_has_reached(replayer, after)) {
        if (travel(timeline, &journey, &pace, err) == REPLAY_FAILED)
            return false;
        *before = replayer->previous;
        VEC_PUSH(&timeline->arena, &timeline->steps,
                 (struct step_pair){ *before, replay_instant(replayer) });
    }
    return true;
}

static uint8_t *read_watched(const struct timeline *timeline, struct arena *arena,
                             const struct watch *watch)
{
    uint8_t *bytes = arena_alloc(arena, watch->size);
    task_read(&replay_find_process(timeline->replayer, timeline->process)->task, watch->address,
              bytes, watch->size);
    return bytes;
}

static bool is_about_to_touch(const struct replayer *replayer, const struct watch *watch)
{
    const struct registers *registers = &replayer->current->task.registers;
    const uint64_t *r = registers->general.r;
    struct x86_instruction instruction;
    if (replay_is_at_event(replayer) || !task_instruction(&replayer->current->task, &instruction) ||
        (instruction.kind == X86_REPEAT && !x86_repeat_count(&instruction, r[RCX])))
        return false;
    struct x86_accesses accesses = x86_find_accesses(
        &instruction,
        (struct x86_state){ r, registers->general.flags, registers->fs_base, registers->gs_base });
    for (const struct x86_access *at = accesses.items; at < accesses.items + accesses.count; at++)
        if (at->certainty != X86_SOMEWHERE && at->kinds & watch->kinds &&
            at->address < watch->address + watch->size && at->address + at->size > watch->address)
            return true;
    return false;
}

/* Others may have run between the step and `origin`. Finds whose access came first, and returns. */
static bool find_culprit(struct timeline *timeline, struct instant origin, struct halt *halt,
                         struct error *err)
{
    struct replayer *replayer = timeline->replayer;
    struct instant before = halt->access = replay_instant(replayer);
    struct journey journey = { origin, origin };
    halts_listen(timeline, true);
    while (!replay_has_reached(replayer, origin)) {
        uint32_t thread = replayer->current->id;
        enum replay_stop stop = travel(timeline, &journey, NULL, err);
        if (stop == REPLAY_FAILED)
            return false;
        if (stop == REPLAY_WATCHPOINT && halts_from_watches(timeline, 0, 0).kind) {
            halt->other_thread = thread == halt->thread ? 0 : thread;
            halt->access = replayer->previous;
            break;
        }
    }
    if (!timeline_seek(timeline, halt->access, err))
        return false;
    halt->access = timeline_name_now(timeline);
    return timeline_seek(timeline, before, err);
}

struct halt timeline_step_back(struct timeline *timeline, uint32_t thread, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct replay_thread *stepper = replay_find_thread(timeline->replayer, thread);
    struct trail trail = stepper->trail;
    struct instant origin = replay_instant(timeline->replayer), before = trail.instant;
    if (trail.kind == TRAIL_NONE || trail.instant.event < stepper->image.event)
        return timeline_tell(timeline, (struct halt){ HALT_BEGINNING, thread });
    uint8_t **values = NEW_ARRAY(&arena, uint8_t *, timeline->watches.count);
    VEC_EACH (watch, &timeline->watches)
        values[watch - timeline->watches.items] = read_watched(timeline, &arena, watch);

    bool is_found = trail.kind == TRAIL_STEP_BEGAN ||
                    recall_step(timeline, trail.instant, &before) ||
                    find_step(timeline, trail.instant, &before, err);
    if (!is_found || !timeline_seek(timeline, before, err))
        return timeline_tell(timeline, (struct halt){ halts_fail(timeline, origin).kind, thread });

    struct halt halt = { HALT_STEPPED, thread };
    VEC_EACH (watch, &timeline->watches) {
        const uint8_t *value = values[watch - timeline->watches.items];
        bool has_changed = memcmp(value, read_watched(timeline, &arena, watch), watch->size) != 0;
        if (watch->process == timeline->process &&
            ((watch->kinds & WATCH_WRITES && has_changed) ||
             (watch->kinds & WATCH_READS && is_about_to_touch(timeline->replayer, watch))))
            halt = (struct halt){ HALT_WATCHPOINT, thread, watch->address, watch->kinds };
    }
    if (halt.kind == HALT_WATCHPOINT && before.event != origin.event &&
        !find_culprit(timeline, origin, &halt, err))
        halt = (struct halt){ halts_fail(timeline, origin).kind, thread };
    return timeline_tell(timeline, halt);
}
