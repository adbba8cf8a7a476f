/* Moves the replay, and leaves checkpoints on the way. */
#include "replay/timeline/internal.h"

#define STRIDE_TICKS (UINT64_C(1) << 21) /* a few milliseconds, so that Ctrl-C is soon seen */
/* Distances are in ticks. */
#define TICKS_PER_EVENT 1000
#define ITERATIONS_PER_TICK 8
#define RUNG_RATIO 8
#define NEAREST_RUNG 20000

/* What is known to lie between now and a destination. Other threads' ticks are not. */
struct gap {
    uint64_t events, ticks, iterations;
    bool is_current; /* the ticks are the current thread's */
};

static struct gap gap_to(const struct replayer *replayer, struct instant destination)
{
    struct instant now = replay_instant(replayer);
    struct gap gap = { 0 };
    if (!replayer->current || instant_compare(now, destination) >= 0)
        return gap;
    const struct replay_thread *thread = replay_find_thread(replayer, destination.thread);
    gap.events = destination.event - now.event;
    if (!gap.events) {
        thread = replayer->current;
        destination.ticks = MIN(destination.ticks, replayer->pending.ticks);
    }
    if (thread && destination.ticks != AT_EVENT && destination.ticks > thread->task.ticks)
        gap.ticks = destination.ticks - thread->task.ticks;
    if (instant_is_same_place(now, destination))
        gap.iterations = replay_iterations_to(thread, destination.count);
    gap.is_current = thread == replayer->current;
    return gap;
}

static uint64_t distance_of(struct gap gap)
{
    return gap.events * TICKS_PER_EVENT + gap.ticks + gap.iterations / ITERATIONS_PER_TICK;
}

static uint64_t most_of(uint64_t amount, uint64_t least)
{
    return MAX(amount - amount / RUNG_RATIO, least);
}

static struct pace pace_for(struct gap gap)
{
    struct pace pace = { STRIDE_TICKS, UINT64_MAX, STRIDE_ITERATIONS };
    if (gap.events)
        pace.events = most_of(gap.events, NEAREST_RUNG / TICKS_PER_EVENT);
    if (gap.ticks && gap.is_current)
        pace.ticks = MIN(pace.ticks, most_of(gap.ticks, NEAREST_RUNG));
    if (gap.iterations)
        pace.iterations =
            MIN(pace.iterations, most_of(gap.iterations, NEAREST_RUNG * ITERATIONS_PER_TICK));
    return pace;
}

enum replay_stop travel(struct timeline *timeline, struct journey *journey, const struct pace *pace,
                        struct error *err)
{
    struct replayer *replayer = timeline->replayer;
    struct checkpoints *checkpoints = &timeline->checkpoints;
    if (replay_has_reached(replayer, journey->goal))
        return REPLAY_ARRIVED;
    struct gap gap = gap_to(replayer, journey->destination);
    uint64_t distance = distance_of(gap);
    journey->rung = MAX(journey->rung, distance);
    bool is_at_rung = distance < journey->rung / (RUNG_RATIO / 2);
    if (checkpoints_are_due(checkpoints, is_at_rung)) {
        checkpoints_take(checkpoints, &(struct error){ 0 });
        journey->rung = distance;
    }
    bool is_heard = timeline->is_listening && replayer->current &&
                    replayer->current->process == timeline->process;
    cache_mute_breakpoints(replayer->cache, !is_heard);
    replayer->shows_every_event = is_heard && timeline->catches_calls;
    uint64_t start_ns = monotonic_ns();
    enum replay_stop stop =
        replay_advance(replayer, journey->goal, pace ? *pace : pace_for(gap), err);
    timeline->is_broken = stop == REPLAY_FAILED;
    if (!timeline->is_broken)
        checkpoints_note_move(checkpoints, monotonic_ns() - start_ns);
    return stop;
}

bool travel_restore(struct timeline *timeline, size_t checkpoint, struct error *err)
{
    timeline->is_broken = !checkpoints_restore(&timeline->checkpoints, checkpoint, err);
    return !timeline->is_broken;
}

bool travel_to(struct timeline *timeline, struct journey journey, struct error *err)
{
    struct checkpoints *checkpoints = &timeline->checkpoints;
    size_t nearest = checkpoints_find(checkpoints, journey.goal, true);
    bool must_restore = timeline->is_broken || nearest >= checkpoints->passed ||
                        instant_compare(replay_instant(timeline->replayer), journey.goal) > 0;
    halts_listen(timeline, false);
    if (!timeline->is_broken && !instant_compare(timeline_name_now(timeline), journey.goal))
        return true;
    if (must_restore && !travel_restore(timeline, nearest, err))
        return false;
    for (;;) {
        enum replay_stop stop = travel(timeline, &journey, NULL, err);
        if (stop == REPLAY_ARRIVED || stop == REPLAY_ENDED || stop == REPLAY_FAILED)
            return stop != REPLAY_FAILED;
        if (timeline->hooks.progress)
            timeline->hooks.progress(timeline->hooks.context);
    }
}

bool timeline_seek(struct timeline *timeline, struct instant goal, struct error *err)
{
    return travel_to(timeline, (struct journey){ goal, goal }, err);
}
