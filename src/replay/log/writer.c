#include "replay/log/writer.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <zstd.h>

#include "base/arena.h"
#include "replay/log/crc.h"
#include "replay/log/pool.h"
#include "replay/log/reader.h"

/*
 * The program waits while we compress, so compression earns a share of the time that passes, and
 * works as hard as its credit allows.
 */
#define TIME_SHARE 16
#define FIRST_CREDIT_NS (15 * (int64_t)NS_PER_MS)
#define AMPLE_CREDIT_NS (50 * (int64_t)NS_PER_MS)
#define CREDIT_LIMIT_NS (200 * (int64_t)NS_PER_MS)

static int level_for(int64_t credit_ns)
{
    static const struct {
        int64_t least_ns;
        int level;
    } levels[] = {
        { AMPLE_CREDIT_NS, 1 }, { 0, -1 }, { -AMPLE_CREDIT_NS / 4, -20 }, { INT64_MIN, -100 }
    };
    size_t i = 0;
    while (credit_ns < levels[i].least_ns)
        i++;
    return levels[i].level;
}

struct log_writer {
    int fd;
    uint64_t written, size_limit;
    ZSTD_CCtx *compressor;
    int64_t credit_ns;
    uint64_t credited_until_ns;
    struct pool *pool;
    struct block_header block;
    bool has_failed, is_finished;
    struct error failure;
    uint8_t items[BLOCK_LIMIT];
    uint8_t stored[sizeof(struct block_header) + STORED_LIMIT];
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
    writer->credit_ns = FIRST_CREDIT_NS;
    writer->credited_until_ns = monotonic_ns();
    writer->pool = pool_new(fd);
    struct file_header header = { .version = LOG_VERSION };
    memcpy(header.magic, LOG_MAGIC, sizeof(header.magic));
    header.crc = log_crc(&header, offsetof(struct file_header, crc));
    writer->has_failed = !append(writer, &header, sizeof(header));
    return writer;
}

static size_t compress(struct log_writer *writer, uint8_t *frame, size_t room, size_t size)
{
    uint64_t start_ns = monotonic_ns();
    int64_t earned_ns = (int64_t)(start_ns - writer->credited_until_ns) / TIME_SHARE;
    int64_t credit_ns = MIN(writer->credit_ns + earned_ns, CREDIT_LIMIT_NS);
    size = ZSTD_compressCCtx(writer->compressor, frame, room, writer->items, size,
                             level_for(credit_ns));
    writer->credited_until_ns = monotonic_ns();
    writer->credit_ns =
        MAX(credit_ns - (int64_t)(writer->credited_until_ns - start_ns), -AMPLE_CREDIT_NS);
    return size;
}

static bool write_block(struct log_writer *writer)
{
    struct block_header *block = &writer->block;
    uint8_t *frames = writer->stored + sizeof(*block);
    uint32_t pool_header[2] = { POOL_MAGIC };
    struct pooling pooling = {
        writer->items,
        block->size,
        frames + sizeof(pool_header),
        .pool_offset = writer->written + sizeof(*block) + sizeof(pool_header),
    };
    pool_gather(writer->pool, &pooling);
    pool_header[1] = (uint32_t)pooling.pool_size;
    memcpy(frames, pool_header, sizeof(pool_header));
    size_t used = pooling.pool_size ? sizeof(pool_header) + pooling.pool_size : 0;
    size_t size = compress(writer, frames + used, STORED_LIMIT - used, pooling.items_size);
    if (ZSTD_isError(size))
        return fail(&writer->failure, NOWHERE, 0, "cannot compress it: %s",
                    ZSTD_getErrorName(size));
    size += used;
    block->stored_size = (uint32_t)size;
    block->stored_crc = log_crc(frames, size);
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
    size_t size = item_stored_size(header);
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
    free(writer->pool);
    free(writer);
}
