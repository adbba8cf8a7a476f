/* Reads the notices of runtime/unwind.h, and keeps the answer to each under its ticket. */
#pragma once

#include "symbols/unwind_copy.h"

struct notice {
    struct unwind_notice head;
    VEC(struct stack_piece) pieces;
    struct arena arena;
};

/* What a probe would have recorded. */
struct answer {
    uint64_t owner;
    const uint8_t *frames; /* they last as long as the notices */
    size_t size;
};

struct notices;

/* Of the ring buffer with that descriptor. NULL on failure. */
struct notices *notices_open(int map_fd, struct error *err);
/* Accepts NULL. */
void notices_close(struct notices *notices);

/* Readable when there is something to gather. */
int notices_fd(const struct notices *notices);

/* Takes what has arrived, or as much as it can hold. */
void notices_gather(struct notices *notices);

/* Passes on those that have all their pieces, and keeps what `answer` gives. */
void notices_answer(struct notices *notices,
                    struct answer (*answer)(void *context, const struct notice *notice),
                    void *context);

/* False if the ticket has none yet, or so many have come since that it is forgotten. */
bool notices_find(const struct notices *notices, uint64_t ticket, struct answer *answer);
