/* Running and stepping forwards. */
#include <sys/syscall.h>

#include "replay/timeline/internal.h"

/* How things stood before a move. */
struct outset {
    uint32_t thread, process;
    uint64_t image_event;
    struct instant instant;
    bool is_at_event;
    struct event event;
};

/* Where a person is likely to turn round: at a crash, or at the end. */
static struct instant likely_halt(const struct timeline *timeline)
{
    const struct replayer *replayer = timeline->replayer;
    const struct event *event = &replayer->pending;
    bool halts =
        event->kind == EVENT_SIGNAL
            ? event->code - 1 < NSIG - 1 && !(timeline->quiet_signals & SIGNAL_BIT(event->code))
            : event->kind == EVENT_ENTER && event->code == SYS_exit_group;
    if (!halts || replayer->current->process != timeline->process)
        return timeline->landmark;
    return (struct instant){ replay_event_count(replayer), event->thread, event->ticks,
                             event->registers.pc, event->registers.r[RCX] };
}

static struct halt halt_after_event(struct timeline *timeline, const struct outset *outset)
{
    const struct event *event = &outset->event;
    const struct replay_thread *any = replay_find_process(timeline->replayer, timeline->process);
    if (!outset->is_at_event || outset->process != timeline->process || !any)
        return (struct halt){ HALT_NONE };
    if (any->image.event != outset->image_event)
        return (struct halt){ HALT_EXEC, any->id };
    if (timeline->forked && timeline->catches_forks)
        return (struct halt){ HALT_FORK, outset->thread, timeline->forked };
    if (event->kind == EVENT_SYSCALL && halts_catch_call(timeline, event))
        return (struct halt){ HALT_CALL_RETURN, outset->thread, event->code };
    return (struct halt){ HALT_NONE };
}

static struct halt halt_after_step(const struct timeline *timeline, const struct outset *outset,
                                   struct stepping stepping)
{
    const struct replay_thread *thread = replay_find_thread(timeline->replayer, stepping.thread);
    enum event_kind kind = outset->event.kind;
    if (!thread)
        return (struct halt){ HALT_THREAD_GONE };
    bool has_stepped = outset->is_at_event
                           ? kind == EVENT_SYSCALL || kind == EVENT_INSTRUCTION ||
                                 (kind == EVENT_SIGNAL && !timeline_is_at_end(timeline))
                           : instant_compare(outset->instant, replay_instant(timeline->replayer));
    uint64_t pc = thread->task.registers.general.pc;
    bool is_in_range = pc >= stepping.start && pc < stepping.end;
    return (struct halt){ has_stepped && !is_in_range ? HALT_STEPPED : HALT_NONE, thread->id };
}

static struct halt move(struct timeline *timeline, struct journey *journey,
                        struct stepping stepping, struct error *err)
{
    struct replayer *replayer = timeline->replayer;
    const struct replay_thread *thread = replayer->current;
    struct outset outset = { thread->id,
                             thread->process,
                             thread->image.event,
                             replay_instant(replayer),
                             replay_is_at_event(replayer),
                             replayer->pending };
    bool steps = thread->id == stepping.thread;
    bool is_in_range = outset.instant.pc >= stepping.start && outset.instant.pc < stepping.end;
    struct pace step = { .events = 1, .iterations = is_in_range ? STRIDE_ITERATIONS : 1 };
    journey->destination = likely_halt(timeline);
    timeline->forked = 0;
    enum replay_stop stop = travel(timeline, journey, steps ? &step : NULL, err);
    if (stop == REPLAY_FAILED)
        return halts_fail(timeline, outset.instant);
    struct halt halt = halt_after_event(timeline, &outset);
    if (!halt.kind && stop == REPLAY_WATCHPOINT)
        halt = halts_from_watches(timeline, outset.thread, outset.process);
    return !halt.kind && steps ? halt_after_step(timeline, &outset, stepping) : halt;
}

struct halt timeline_forward(struct timeline *timeline, struct stepping stepping, struct error *err)
{
    struct journey journey = { THE_END };
    struct halt halt = { HALT_NONE };
    halts_listen(timeline, true);
    timeline->prints = true;
    while (!halt.kind) {
        bool is_told = !instant_compare(timeline->told_at, replay_instant(timeline->replayer));
        halt = halts_here(timeline, is_told ? timeline->told : HALT_NONE, stepping.thread);
        if (halt.kind)
            break;
        if (timeline_is_at_end(timeline))
            halt.kind = HALT_END;
        else if (timeline->hooks.is_interrupted(timeline->hooks.context))
            halt.kind = HALT_INTERRUPTED;
        else
            halt = move(timeline, &journey, stepping, err);
    }
    timeline->prints = false;
    return timeline_tell(timeline, halt);
}
