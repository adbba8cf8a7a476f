/*
 * The snapshots that a timeline goes back to. Each has a place on a clock that counts the time it
 * takes to replay that far. When there are too many, or they hold too much, the one goes whose gap
 * would be smallest beside its distance from now. So they thin out with distance, and going back
 * costs in proportion to how far.
 */
#pragma once

#include "replay/play/snapshot.h"

#define CHECKPOINT_LIMIT 64

struct checkpoint {
    struct instant instant;
    uint64_t clock_ns;
    struct snapshot *snapshot;
    struct snapshot_cost cost;
};

struct checkpoints {
    struct replayer *replayer;
    uint64_t budget_bytes;
    uint64_t since_ns;  /* spent replaying since the latest that is not after now */
    uint64_t taking_ns; /* what it costs to take one */
    uint64_t measuring_ns, unmeasured_ns; /* the last exact count's cost, and replay time since */
    size_t count, passed;                 /* the first `passed` are not after now */
    struct checkpoint items[CHECKPOINT_LIMIT + 1]; /* in order; the first is the start, and stays */
};

/* Takes one now, unless there is one. Only the first must succeed, so only then does it fail. */
bool checkpoints_take(struct checkpoints *all, struct error *err);
/* Keeps to the budget at a halt: they come to hold more as the program rewrites shared pages. */
void checkpoints_trim(struct checkpoints *all);
void checkpoints_free(struct checkpoints *all);

/* The replay has moved forwards, which took that long. */
void checkpoints_note_move(struct checkpoints *all, uint64_t elapsed_ns);
/* `is_wanted` near a place that someone is likely to go back from. */
bool checkpoints_are_due(const struct checkpoints *all, bool is_wanted);

/* The index of the latest that is before the instant, or at it too; else 0. */
size_t checkpoints_find(const struct checkpoints *all, struct instant instant, bool may_equal);
bool checkpoints_restore(struct checkpoints *all, size_t index, struct error *err);

/* Without `is_exact`, from the last count of each, or an upper bound if it has had none. */
uint64_t checkpoints_bytes(struct checkpoints *all, bool is_exact);
