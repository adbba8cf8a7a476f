#include "replay/log/writer.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zstd.h>

#include "replay/log/reader.h"

/* Compression shares a core with the program, so speed counts for more than size. */
#define COMPRESSION_LEVEL (-1)

struct log_writer {
    int fd;
    uint64_t written, size_limit;
    ZSTD_CCtx *compressor;
    struct block_header block;
    bool has_failed, is_finished;
    struct error failure;
    uint8_t items[BLOCK_LIMIT];
    uint8_t stored[sizeof(struct block_header) + ZSTD_COMPRESSBOUND(BLOCK_LIMIT)];
};

static bool append(struct log_writer *writer, const void *bytes, size_t size)
{
    if (writer->size_limit && writer->written + size > writer->size_limit)
        return fail(&writer->failure, NOWHERE, 0, "it has reached its limit of %" PRIu64 " bytes",
                    writer->size_limit);
    for (size_t done = 0; done < size;) {
        ssize_t count = write(writer->fd, (const uint8_t *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            return fail(&writer->failure, NOWHERE, errno, "cannot write it");
        done += (size_t)MAX(count, 0);
    }
    writer->written += size;
    return true;
}

struct log_writer *log_writer_open(int fd, uint64_t size_limit)
{
    struct log_writer *writer = must_calloc(1, sizeof(*writer));
    writer->fd = fd;
    writer->size_limit = size_limit;
    writer->compressor = ZSTD_createCCtx();
    struct file_header header = { .version = LOG_VERSION };
    memcpy(header.magic, LOG_MAGIC, sizeof(header.magic));
    header.crc = log_crc(&header, offsetof(struct file_header, crc));
    writer->has_failed = !append(writer, &header, sizeof(header));
    return writer;
}

static bool write_block(struct log_writer *writer)
{
    struct block_header *block = &writer->block;
    uint8_t *frame = writer->stored + sizeof(*block);
    size_t size = ZSTD_compressCCtx(writer->compressor, frame, ZSTD_COMPRESSBOUND(BLOCK_LIMIT),
                                    writer->items, block->size, COMPRESSION_LEVEL);
    if (ZSTD_isError(size))
        return fail(&writer->failure, NOWHERE, 0, "cannot compress it: %s",
                    ZSTD_getErrorName(size));
    block->stored_size = (uint32_t)size;
    block->stored_crc = log_crc(frame, size);
    block->crc = log_crc(block, offsetof(struct block_header, crc));
    memcpy(writer->stored, block, sizeof(*block));
    return append(writer, writer->stored, sizeof(*block) + size);
}

void log_flush(struct log_writer *writer)
{
    const struct block_header *block = &writer->block;
    if (!block->size)
        return;
    if (!writer->has_failed && !writer->is_finished)
        writer->has_failed = !write_block(writer);
    writer->block = (struct block_header){
        .events_before = block->events_before + block->event_count,
        .index = block->index + 1,
    };
}

void log_finish(struct log_writer *writer)
{
    log_flush(writer);
    writer->is_finished = true;
}

void *log_reserve(struct log_writer *writer, size_t size)
{
    assert(size <= BLOCK_LIMIT);
    if (size > BLOCK_LIMIT - writer->block.size)
        log_flush(writer);
    return writer->items + writer->block.size;
}

bool log_commit(struct log_writer *writer, size_t size)
{
    uint32_t events;
    if (log_check_items(writer->items + writer->block.size, size, &events) != size)
        return false;
    writer->block.size += (uint32_t)size;
    writer->block.event_count += events;
    return true;
}

void log_put(struct log_writer *writer, enum item_type type, const void *fixed, size_t fixed_size,
             const void *data, size_t data_size)
{
    assert(data_size <= CHUNK_LIMIT);
    struct item_header header = { type, (uint32_t)(fixed_size + data_size) };
    size_t size = sizeof(header) + round_up(header.size, ITEM_ALIGNMENT);
    uint8_t *at = log_reserve(writer, size);
    memset(at + size - ITEM_ALIGNMENT, 0, ITEM_ALIGNMENT);
    at = mempcpy(at, &header, sizeof(header));
    if (fixed_size)
        at = mempcpy(at, fixed, fixed_size);
    if (data_size)
        memcpy(at, data, data_size);
    writer->block.size += (uint32_t)size;
    writer->block.event_count += type == ITEM_EVENT;
}

const struct error *log_writer_failure(const struct log_writer *writer)
{
    return writer->has_failed ? &writer->failure : NULL;
}

void log_writer_close(struct log_writer *writer)
{
    if (!writer)
        return;
    close_fd(&writer->fd);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
}
