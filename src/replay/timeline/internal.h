/* What the files of the timeline share. */
#pragma once

#include "replay/timeline/timeline.h"

/* A run towards a goal, which leaves checkpoints ever closer to a destination. */
struct journey {
    struct instant goal, destination;
    uint64_t rung; /* the distance at which the last of them was left, or 0 */
};

/* travel.c */
/* One move. With no pace, as far as suits the journey. */
enum replay_stop travel(struct timeline *timeline, struct journey *journey, const struct pace *pace,
                        struct error *err);
bool travel_to(struct timeline *timeline, struct journey journey, struct error *err);
bool travel_restore(struct timeline *timeline, size_t checkpoint, struct error *err);
#define STRIDE_ITERATIONS (UINT64_C(1) << 24)

/* halts.c */
/* Breakpoints and watches act only while the timeline listens. */
void halts_listen(struct timeline *timeline, bool listens);
/* What would halt it at this instant, after any halt of the kind `told`. */
struct halt halts_here(struct timeline *timeline, enum halt_kind told, uint32_t stepper);
bool halts_catch_call(const struct timeline *timeline, const struct event *event);
/* After a move by the thread that gave REPLAY_WATCHPOINT. */
struct halt halts_from_watches(const struct timeline *timeline, uint32_t thread, uint32_t process);
/* Goes back to where all was well, if it can. */
struct halt halts_fail(struct timeline *timeline, struct instant good);
