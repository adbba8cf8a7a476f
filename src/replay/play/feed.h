/* Events that the agent replays by itself, with no stop: they only write the thread's own memory.
 */
#pragma once

#include "replay/log/reader.h"

/* The event after them goes along, for the agent's observer. */
#define FEED_TAIL_SIZE (sizeof(struct item_header) + sizeof(struct event))

struct feed {
    const uint8_t *bytes;
    uint32_t size;     /* 0 if there are none */
    struct event next; /* the one after them, which is the same thread's */
};

/*
 * As many as fit in `size_limit`, from the pending event on, whose numbers are below `before`. The
 * thread has `ticks`, and can run at full speed towards `next`.
 */
struct feed feed_find(const struct log_reader *log, uint64_t ticks, uint64_t before,
                      size_t size_limit);

/* Moves the log over the part that was used. False if that does not end between two events. */
bool feed_skip(struct log_reader *log, const struct feed *feed, size_t used);
