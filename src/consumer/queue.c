#include "consumer/queue.h"

void queue_free(struct record_queue *queue)
{
    free(queue->records);
    free(queue->spare);
    chars_free(&queue->held);
}

enum framing read_frame(struct reader *reader, size_t header_size, struct reader *frame)
{
    struct reader ahead = *reader;
    size_t size = read_le(&ahead, sizeof(uint32_t));
    if (size == 0)
        return FRAME_END;
    if (size < header_size || size % sizeof(uint64_t) || size > reader->left)
        return FRAME_MALFORMED;
    *frame = (struct reader){ .at = read_bytes(reader, size), .left = size };
    return FRAME_FOUND;
}

enum framing read_record(struct reader *reader, struct record *record)
{
    struct reader frame;
    enum framing framing = read_frame(reader, sizeof(struct record_header), &frame);
    if (framing != FRAME_FOUND)
        return framing;
    *record = (struct record){ .bytes = frame.at, .size = (uint32_t)frame.left };
    read_bytes(&frame, offsetof(struct record_header, timestamp_ns));
    record->timestamp_ns = read_le(&frame, sizeof(uint64_t));
    return FRAME_FOUND;
}

/*
 * A firing inside a process can be cut short between reserving room and filling it. Where a half
 * has overflowed, though, a zero marks the end.
 */
static enum framing read_past_gaps(struct reader *reader, const struct half *half,
                                   struct record *record)
{
    for (;;) {
        enum framing framing = read_record(reader, record);
        if (framing != FRAME_END || reader->left < sizeof(uint64_t) || *half->used > half->size)
            return framing;
        if (read_le(reader, sizeof(uint64_t)))
            return FRAME_MALFORMED;
    }
}

static enum framing add_half(struct record_queue *queue, const struct half *half, bool is_untrusted)
{
    struct reader reader = { .at = half->bytes, .left = half->size };
    for (;; queue->count++) {
        if (queue->count == queue->capacity) {
            queue->capacity = MAX(queue->capacity * 2, 64);
            queue->records = must_realloc(queue->records, queue->capacity * sizeof(struct record));
        }
        enum framing framing = read_past_gaps(&reader, half, &queue->records[queue->count]);
        if (framing != FRAME_FOUND)
            return framing;
        queue->records[queue->count].is_untrusted = is_untrusted;
    }
}

/* Cuts the records from `first` on down to the last `limit` bytes. */
static void keep_latest(struct record_queue *queue, size_t first, uint64_t limit)
{
    size_t oldest = queue->count;
    for (; oldest > first && queue->records[oldest - 1].size <= limit; oldest--)
        limit -= queue->records[oldest - 1].size;
    size_t kept = queue->count - oldest;
    memmove(queue->records + first, queue->records + oldest, kept * sizeof(struct record));
    queue->count = first + kept;
}

size_t queue_add(struct record_queue *queue, const struct buffer_set *set, uint64_t limit)
{
    size_t malformed = 0;
    for (size_t i = 0; i < set->taken_count;) {
        size_t first = queue->count;
        uint64_t total = 0;
        for (uint32_t cpu = set->taken[i].cpu; i < set->taken_count && set->taken[i].cpu == cpu;
             i++) {
            malformed += add_half(queue, &set->taken[i], set->memory->cpus[cpu].is_untrusted) ==
                         FRAME_MALFORMED;
            total += set->taken[i].size;
        }
        if (total > limit)
            keep_latest(queue, first, limit);
    }
    return malformed;
}

static struct record *spare_room(struct record_queue *queue)
{
    if (queue->spare_capacity != queue->capacity) {
        free(queue->spare);
        queue->spare = must_realloc(NULL, queue->capacity * sizeof(struct record));
        queue->spare_capacity = queue->capacity;
    }
    return queue->spare;
}

static size_t end_of_run(const struct record_queue *queue, size_t start)
{
    size_t end = MIN(start + 1, queue->count);
    while (end < queue->count &&
           queue->records[end - 1].timestamp_ns <= queue->records[end].timestamp_ns)
        end++;
    return end;
}

static void merge_runs(const struct record *from, size_t start, size_t middle, size_t end,
                       struct record *to)
{
    size_t left = start;
    size_t right = middle;
    for (size_t i = start; i < end; i++) {
        bool takes_left =
            right == end || (left < middle && from[left].timestamp_ns <= from[right].timestamp_ns);
        to[i] = from[takes_left ? left++ : right++];
    }
}

/* Each CPU's records are almost in order already, so merge the runs that are there. */
void queue_sort(struct record_queue *queue)
{
    while (end_of_run(queue, 0) < queue->count) {
        struct record *merged = spare_room(queue);
        for (size_t start = 0; start < queue->count;) {
            size_t middle = end_of_run(queue, start);
            size_t end = end_of_run(queue, middle);
            merge_runs(queue->records, start, middle, end, merged);
            start = end;
        }
        queue->spare = queue->records;
        queue->records = merged;
    }
}

size_t queue_put_due_first(struct record_queue *queue, uint64_t start_ns)
{
    size_t due = 0;
    size_t waiting = 0;
    for (size_t i = 0; i < queue->count; i++) {
        struct record record = queue->records[i];
        /* One that has waited once is due whatever its time, so false times cannot pile up. */
        if (record.timestamp_ns < start_ns || record.was_held)
            queue->records[due++] = record;
        else
            spare_room(queue)[waiting++] = record;
    }
    if (waiting)
        memcpy(queue->records + due, queue->spare, waiting * sizeof(struct record));
    return due;
}

void queue_remove(struct record_queue *queue, size_t count)
{
    /* None of the records that stay was held before, so none lies in the bytes being replaced. */
    queue->held.length = 0;
    for (size_t i = count; i < queue->count; i++)
        put_bytes(&queue->held, queue->records[i].bytes, queue->records[i].size);

    queue->count -= count;
    size_t offset = 0;
    for (size_t i = 0; i < queue->count; i++) {
        struct record *record = &queue->records[i];
        *record = queue->records[count + i];
        record->bytes = (const uint8_t *)queue->held.bytes + offset;
        record->was_held = true;
        offset += record->size;
    }
}
