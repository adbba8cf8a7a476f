/* A stack as named frames, for the formats that take it apart. The names are raw. */
#pragma once

#include "consumer/names.h"

struct frame {
    uint64_t address;
    struct symbol_name name;
};

/* Reused from one stack to the next. A zeroed struct is empty. */
struct frame_list {
    struct frame *items; /* the innermost first */
    size_t count, capacity;
    bool is_cut_short; /* outer frames are missing */
};

void frame_list_free(struct frame_list *frames);

void frames_of(struct frame_list *frames, struct namer namer, const struct value *stack);

/* module`function: the same text for every address in one function. */
void put_frame_function(struct chars *out, const struct frame *frame);
