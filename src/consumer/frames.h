/* A recorded stack as frames with names. The text is raw: a traced program may have chosen it. */
#pragma once

#include "consumer/names.h"

/* Stands where the callers of a stack that was cut short would be. */
#define CUT_SHORT_MARK "[cut short]"

struct frame {
    uint64_t address;
    struct symbol_name name;
};

/* Reused from one stack to the next. A zeroed struct is empty. */
struct frame_list {
    struct frame *items; /* the innermost first */
    size_t count, capacity;
    bool is_cut_short; /* the last frame has callers that could not be recorded */
};

void frames_of(struct frame_list *frames, struct namer namer, const struct value *stack);
void frame_list_free(struct frame_list *frames);

/* "module`function", which is the same for every frame of one function. */
void put_frame_function(struct chars *out, const struct frame *frame);
