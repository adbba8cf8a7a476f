/*
 * Puts the records of all CPUs in order.
 *
 * A pass has in hand every record that is older than its start, and some newer ones. Those wait
 * for the next pass, since another CPU may yet deliver one that comes before them, and their own
 * firing may have gone on in the other half. The rest are read where they lie.
 */
#pragma once

#include "base/reader.h"
#include "consumer/chars.h"
#include "consumer/halves.h"

struct record {
    uint64_t timestamp_ns;
    const uint8_t *bytes; /* the header included */
    uint32_t size;        /* checked, unlike the one in the header, which could change again */
    bool was_held, is_untrusted;
};

/* A zeroed struct is empty. */
struct record_queue {
    struct record *records, *spare;
    size_t count, capacity, spare_capacity;
    struct chars held; /* the bytes of the records that wait */
};

void queue_free(struct record_queue *queue);

enum framing {
    FRAME_FOUND,
    FRAME_END,
    FRAME_MALFORMED, /* nothing after it can be found */
};

/* Splits off the next record or aggregation entry: something that starts with a 32-bit size. */
enum framing read_frame(struct reader *reader, size_t header_size, struct reader *frame);

enum framing read_record(struct reader *reader, struct record *record);

/*
 * Adds the records of the halves taken, but of each CPU no more than the latest `limit` bytes.
 * Returns the number of halves that were cut short by malformed data.
 */
size_t queue_add(struct record_queue *queue, const struct buffer_set *set, uint64_t limit);

/* Orders by time, and keeps the order of records with the same time. */
void queue_sort(struct record_queue *queue);

/* Moves to the front, in order, what a pass that began at `start_ns` may print, and counts it. */
size_t queue_put_due_first(struct record_queue *queue, uint64_t start_ns);

/* Forgets the first `count` records, and copies the others out of the halves. */
void queue_remove(struct record_queue *queue, size_t count);
