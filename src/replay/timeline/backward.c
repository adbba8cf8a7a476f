/* Running backwards: a search for the latest halt before now. */
#include "replay/timeline/internal.h"

/* After this many halts in one stretch, the search tries the end of it first. */
#define CROWD 12
#define SKIPPED_EIGHTHS 7
#define LEAST_SKIP 16

/* The stretch that is being searched, and the latest halt in it so far. */
struct search {
    struct timeline *timeline;
    struct instant start, end;
    struct halt halt;
    struct instant halt_at;
    unsigned halt_count;
};

static void note(struct search *search, struct halt halt, struct instant instant)
{
    if (!halt.kind)
        return;
    search->halt = halt;
    search->halt_at = instant;
    search->halt_count++;
}

static uint64_t part_of(uint64_t amount)
{
    return amount / 8 * SKIPPED_EIGHTHS;
}

/* A place most of the way to the end. False if that is near. */
static bool find_skip(const struct search *search, struct instant *goal)
{
    const struct replayer *replayer = search->timeline->replayer;
    struct instant now = replay_instant(replayer), end = search->end;
    if (!replayer->current)
        return false;
    if (end.event > now.event + 1) {
        uint64_t events = MAX(part_of(end.event - now.event), 1);
        *goal = (struct instant){ now.event + events, .count = NO_COUNT };
        return true;
    }
    if (end.event > now.event) {
        const struct event *event = &replayer->pending;
        end = (struct instant){ now.event, 0, event->ticks, event->registers.pc,
                                event->registers.r[RCX] };
    }
    if (end.ticks >= now.ticks + LEAST_SKIP && !replay_is_at_event(replayer)) {
        *goal = (struct instant){ now.event, now.thread, now.ticks + part_of(end.ticks - now.ticks),
                                  .count = NO_COUNT };
        return true;
    }
    uint64_t count = instant_is_same_place(now, end) ? end.count : 0;
    uint64_t iterations = replay_iterations_to(replayer->current, count);
    *goal = now;
    goal->count = count + iterations - part_of(iterations);
    return iterations >= LEAST_SKIP;
}

/* What is passed over is searched later, if the rest has no halt. */
static bool skip_ahead(struct search *search, struct error *err)
{
    struct timeline *timeline = search->timeline;
    struct instant goal;
    search->halt_count = 0;
    if (!find_skip(search, &goal))
        return true;
    if (!travel_to(timeline, (struct journey){ goal, search->end }, err))
        return false;
    /* A comparison may end a `rep` early, and just where the stretch ends. */
    if (replay_has_reached(timeline->replayer, search->end) &&
        !timeline_seek(timeline, timeline->replayer->previous, err))
        return false;
    search->start = replay_instant(timeline->replayer);
    search->halt.kind = HALT_NONE;
    return true;
}

/* Gives HALT_NONE when it has been through the stretch. */
static enum halt_kind search_stretch(struct search *search, struct error *err)
{
    struct timeline *timeline = search->timeline;
    struct replayer *replayer = timeline->replayer;
    struct journey journey = { search->end, search->end };
    while (!replay_has_reached(replayer, search->end)) {
        if (timeline->hooks.is_interrupted(timeline->hooks.context))
            return HALT_INTERRUPTED;
        if (search->halt_count >= CROWD && !skip_ahead(search, err))
            return HALT_FAILED;
        halts_listen(timeline, true);
        struct instant now = replay_instant(replayer);
        struct halt halt = halts_here(timeline, HALT_BREAKPOINT, 0);
        note(search, halt.kind ? halt : halts_here(timeline, HALT_NONE, 0), now);
        uint32_t process = replayer->current->process;
        enum replay_stop stop = travel(timeline, &journey, NULL, err);
        if (stop == REPLAY_FAILED)
            return HALT_FAILED;
        if (stop == REPLAY_WATCHPOINT)
            note(search, halts_from_watches(timeline, now.thread, process), replayer->previous);
    }
    return HALT_NONE;
}

/* Goes to the start of the stretch that ends at search->end, but not to before `first`. */
static bool begin_stretch(struct search *search, struct instant first, struct error *err)
{
    struct timeline *timeline = search->timeline;
    size_t index = checkpoints_find(&timeline->checkpoints, search->end, false);
    bool is_first = timeline->checkpoints.items[index].instant.event < first.event;
    if (!(is_first ? timeline_seek(timeline, first, err) : travel_restore(timeline, index, err)))
        return false;
    search->start = replay_instant(timeline->replayer);
    search->halt_count = 0;
    return true;
}

static struct halt arrive(struct timeline *timeline, struct instant instant, struct halt halt,
                          struct error *err)
{
    if (halt.kind == HALT_FAILED || !timeline_seek(timeline, instant, err))
        halt = halts_fail(timeline, instant);
    return timeline_tell(timeline, halt);
}

struct halt timeline_backward(struct timeline *timeline, struct error *err)
{
    struct image image = replay_find_process(timeline->replayer, timeline->process)->image;
    struct instant first = { image.event, .count = NO_COUNT };
    struct search search = { timeline, .end = replay_instant(timeline->replayer) };
    for (;; search.end = search.start) {
        if (!begin_stretch(&search, first, err))
            return arrive(timeline, search.end, (struct halt){ HALT_FAILED }, err);
        if (instant_compare(search.start, search.end) >= 0)
            break;
        enum halt_kind kind = search_stretch(&search, err);
        if (kind)
            return arrive(timeline, search.end, (struct halt){ kind }, err);
        if (search.halt.kind)
            return arrive(timeline, search.halt_at, search.halt, err);
    }
    if (!image.is_by_exec || image.event == 1)
        return timeline_tell(timeline, (struct halt){ HALT_BEGINNING });
    return arrive(timeline, (struct instant){ image.event - 1, .ticks = AT_EVENT },
                  (struct halt){ HALT_EXEC }, err);
}
