/* The consumer's side of the protocol in runtime/layout.h: taking a buffer's halves for itself. */
#pragma once

#include "consumer/consumer.h"

struct half {
    uint8_t *bytes;
    uint64_t *used; /* in shared memory */
    size_t size;    /* of the records or entries: `used`, but no more than the capacity */
    uint32_t cpu;
};

/* The buffers of one kind, on all CPUs. */
struct buffer_set {
    const struct shared_memory *memory;
    enum buffer_kind kind;
    struct handover *handovers; /* one for each CPU */
    struct half *taken;         /* by CPU, and the older first */
    size_t taken_count;
};

enum taking {
    /* Switches halves. One that a firing stays in for too long is left for a later call. */
    TAKE_RUNNING,
    /* No probe can fire, so nothing is left behind. */
    TAKE_STOPPED,
    /* The same, but it was the clauses that switched halves, so both hold data. */
    TAKE_RING,
};

void buffer_set_init(struct buffer_set *set, const struct shared_memory *memory,
                     enum buffer_kind kind);
void buffer_set_free(struct buffer_set *set);

/* Fills `taken` with the data of all firings that had begun before the call. */
void buffer_set_take(struct buffer_set *set, enum taking taking);

/* Empties the halves in `taken`, but for values without keys. Call it before taking again. */
void buffer_set_release(struct buffer_set *set);

/* Whether the active half of any CPU is a quarter full. */
bool buffer_set_is_filling(const struct buffer_set *set);
