/* Reads a recording, which may be cut short, damaged or hostile. */
#pragma once

#include "base/error.h"
#include "replay/log/format.h"

struct log_reader;

/* A copy of the fixed part, and the data after it, which lasts until the next block is read. */
struct item {
    enum item_type type;
    union {
        struct settings settings;
        struct ending ending;
        struct event event;
        struct registers registers;
        struct map map;
        struct span span;
        struct remap remap;
        struct spawn spawn;
        struct file_place place;
        struct clocks clocks;
        uint64_t number; /* an address, a thread or a stream */
    };
    const uint8_t *data;
    size_t size;
};

/* What the headers of the whole blocks add up to. */
struct log_extent {
    uint64_t size, event_count;
    uint64_t block_count;
};

/* A place between two items. */
struct log_position {
    uint64_t block_at;
    uint32_t item_at;
    uint64_t events_before;
};

enum log_check {
    LOG_CHECK_HEADERS,
    LOG_CHECK_ALL
};

/* Takes over the descriptor, and looks through the whole file for damage. NULL on failure. */
struct log_reader *log_reader_open(int fd, enum log_check check, struct error *err);
void log_reader_close(struct log_reader *reader);

const struct log_extent *log_extent(const struct log_reader *reader);

enum log_result {
    LOG_ITEM,
    LOG_OVER,
    LOG_DAMAGED
};

/* The next item. log_peek() leaves it to be read again. */
enum log_result log_next(struct log_reader *reader, struct item *item, struct error *err);
enum log_result log_peek(struct log_reader *reader, struct item *item, struct error *err);

struct log_position log_tell(const struct log_reader *reader);
bool log_seek(struct log_reader *reader, struct log_position position, struct error *err);
bool log_seek_last_block(struct log_reader *reader, struct error *err);

/* The items that remain in this block, as they are stored. They have been checked. */
const uint8_t *log_rest_of_block(const struct log_reader *reader, size_t *size);
/* Steps over some of those. */
void log_skip(struct log_reader *reader, size_t size, uint64_t event_count);

/* The length of the run of well-formed items at `bytes`, and how many are events. */
size_t log_check_items(const uint8_t *bytes, size_t size, uint32_t *event_count);
