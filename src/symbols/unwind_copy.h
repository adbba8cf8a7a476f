/* Walks a copy of a stack, by the steps that a probe would have taken had it had the tables. */
#pragma once

#include "symbols/views.h"

struct stack_piece {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

struct stack_copy {
    const uint64_t *registers;        /* by enum unwind_register */
    const struct stack_piece *pieces; /* a later one overrides an earlier one */
    size_t piece_count;
};

struct walked_stack {
    uint64_t *frames; /* the caller's, with room for `most_frames` */
    size_t most_frames, count;
    enum walk_outcome outcome; /* WALK_OUT_OF_DATE if it came to an address outside the view */
};

/* Builds the tables that it needs. */
void unwind_copy(struct modules *modules, const struct view *view, const struct stack_copy *copy,
                 struct walked_stack *stack);
