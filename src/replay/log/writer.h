/*
 * Writes a recording. When the disk fills or the size limit is reached, the writer keeps the blocks
 * that are whole and discards all that follows, so callers need not check.
 */
#pragma once

#include "base/error.h"
#include "replay/log/format.h"

struct log_writer;

/* Takes over the descriptor, which it also reads. `size_limit` is in bytes, or 0 for none. */
struct log_writer *log_writer_open(int fd, uint64_t size_limit);

/* An item made of a fixed part and at most CHUNK_LIMIT bytes of data. */
void log_put(struct log_writer *writer, enum item_type type, const void *fixed, size_t fixed_size,
             const void *data, size_t data_size);
#define LOG_PUT(writer, type, fixed) log_put(writer, type, &(fixed), sizeof(fixed), NULL, 0)

/* Room for items that come ready-made. Commit checks them, and is false if they are malformed. */
void *log_reserve(struct log_writer *writer, size_t size);
bool log_commit(struct log_writer *writer, size_t size);

/* Ends the block, so that what it holds outlives this process. */
void log_flush(struct log_writer *writer);

/* Flushes for the last time. Whatever is put after it is discarded. */
void log_finish(struct log_writer *writer);

/* Why the recording is cut short, or NULL if it is not. */
const struct error *log_writer_failure(const struct log_writer *writer);

/* Does not flush. */
void log_writer_close(struct log_writer *writer);
