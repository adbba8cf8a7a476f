#include "replay/log/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/reader.h"
#include "process/vectors.h"
#include "replay/log/crc.h"
#include "replay/log/pool.h"

#define SIGINFO_SIZE 128
#define NAME_LIMIT 16

static const struct shape {
    uint32_t fixed_size, data_limit;
} shapes[ITEM_TYPE_LIMIT] = {
    [ITEM_SETTINGS] = { sizeof(struct settings), CHUNK_LIMIT },
    [ITEM_CPUID] = { 0, CHUNK_LIMIT },
    [ITEM_END] = { sizeof(struct ending), CHUNK_LIMIT },
    [ITEM_EVENT] = { sizeof(struct event) },
    [ITEM_WRITE] = { sizeof(uint64_t), CHUNK_LIMIT },
    [ITEM_REGISTERS] = { sizeof(struct registers) },
    [ITEM_VECTORS] = { 0, VECTORS_MAX_SIZE },
    [ITEM_MAP] = { sizeof(struct map) },
    [ITEM_UNMAP] = { sizeof(struct span) },
    [ITEM_PROTECT] = { sizeof(struct span) },
    [ITEM_ADVISE] = { sizeof(struct span) },
    [ITEM_REMAP] = { sizeof(struct remap) },
    [ITEM_SPAWN] = { sizeof(struct spawn) },
    [ITEM_SELECT] = { sizeof(uint64_t) },
    [ITEM_EXEC] = { sizeof(uint64_t), CHUNK_LIMIT },
    [ITEM_OUTPUT] = { sizeof(struct span) },
    [ITEM_OUTPUT_DATA] = { sizeof(uint64_t), CHUNK_LIMIT },
    [ITEM_FILE] = { sizeof(struct file_place), CHUNK_LIMIT },
    [ITEM_FILE_DATA] = { sizeof(struct file_place), CHUNK_LIMIT },
    [ITEM_FILE_CUT] = { sizeof(struct file_place) },
    [ITEM_CHECKSUM] = { sizeof(struct span) },
    [ITEM_CLOCK] = { sizeof(struct clocks) },
    [ITEM_SIGINFO] = { 0, SIGINFO_SIZE },
    [ITEM_NAME] = { 0, NAME_LIMIT },
};

struct log_reader {
    int fd;
    struct log_extent extent;
    uint64_t last_block_at, whole_size;
    ZSTD_DCtx *decompressor;
    struct log_position position;
    uint64_t next_block_at;
    uint32_t block_size;
    uint8_t items[BLOCK_LIMIT];
    uint8_t stored[STORED_LIMIT];
};

size_t log_check_items(const uint8_t *bytes, size_t size, uint32_t *event_count)
{
    *event_count = 0;
    for (struct reader reader = { bytes, size };;) {
        size_t good = size - reader.left;
        uint64_t type = read_le(&reader, sizeof(uint32_t));
        uint64_t item_size = read_le(&reader, sizeof(uint32_t));
        struct reader body = { read_bytes(&reader, round_up(item_size, ITEM_ALIGNMENT)),
                               item_size };
        if (!body.at || !type || type >= ITEM_TYPE_LIMIT || item_size < shapes[type].fixed_size ||
            item_size - shapes[type].fixed_size > shapes[type].data_limit)
            return good;
        if (type == ITEM_EVENT) {
            uint64_t kind = read_le(&body, sizeof(uint16_t));
            if (!kind || kind >= EVENT_KIND_LIMIT)
                return good;
            ++*event_count;
        }
    }
}

static bool read_at(const struct log_reader *reader, uint64_t offset, void *bytes, size_t size,
                    struct error *err)
{
    errno = 0;
    if (pread(reader->fd, bytes, size, (off_t)offset) != (ssize_t)size)
        return fail(err, NOWHERE, errno, "cannot read the recording at byte %" PRIu64, offset);
    return true;
}

static bool damaged(uint64_t offset, uint64_t events_before, const char *what, struct error *err)
{
    return fail(err, NOWHERE, 0,
                "the recording is damaged in the block at byte %" PRIu64 ", after event %" PRIu64
                ": %s",
                offset, events_before, what);
}

static bool read_block_header(const struct log_reader *reader, uint64_t offset,
                              uint64_t events_before, struct block_header *block, struct error *err)
{
    if (!read_at(reader, offset, block, sizeof(*block), err))
        return false;
    if (block->crc != log_crc(block, offsetof(struct block_header, crc)))
        return damaged(offset, events_before, "its header has the wrong checksum", err);
    if (!block->size || block->size > BLOCK_LIMIT || block->stored_size > STORED_LIMIT)
        return damaged(offset, events_before, "its size is impossible", err);
    return true;
}

static bool read_stored(struct log_reader *reader, uint64_t offset,
                        const struct block_header *block, struct error *err)
{
    if (!read_at(reader, offset + sizeof(*block), reader->stored, block->stored_size, err))
        return false;
    if (block->stored_crc != log_crc(reader->stored, block->stored_size))
        return damaged(offset, block->events_before, "its contents have the wrong checksum", err);
    return true;
}

static bool check_file_header(struct log_reader *reader, struct error *err)
{
    struct stat status;
    struct file_header header;
    if (fstat(reader->fd, &status) != 0)
        return fail(err, NOWHERE, errno, "cannot read the recording");
    reader->extent.size = (uint64_t)status.st_size;
    if (reader->extent.size < sizeof(header))
        return fail(err, NOWHERE, 0, "the recording is cut short before its first event");
    if (!read_at(reader, 0, &header, sizeof(header), err))
        return false;
    if (memcmp(header.magic, LOG_MAGIC, sizeof(header.magic)) != 0)
        return fail(err, NOWHERE, 0, "this is not a recording, or it is damaged at byte 0");
    if (header.crc != log_crc(&header, offsetof(struct file_header, crc)))
        return fail(err, NOWHERE, 0, "the recording is damaged in its header, at byte 16");
    if (!header.version || header.version > LOG_VERSION)
        return fail(err, NOWHERE, 0,
                    "the recording has format %u, and this unstir reads none above %u",
                    header.version, LOG_VERSION);
    return true;
}

static bool survey(struct log_reader *reader, enum log_check check, struct error *err)
{
    struct log_extent *extent = &reader->extent;
    struct block_header block;
    uint64_t at = sizeof(struct file_header);
    while (extent->size - at >= sizeof(block)) {
        if (!read_block_header(reader, at, extent->event_count, &block, err))
            return false;
        if (block.index != extent->block_count || block.events_before != extent->event_count)
            return damaged(at, extent->event_count, "it is out of sequence", err);
        if (extent->size - at - sizeof(block) < block.stored_size)
            break;
        if (check == LOG_CHECK_ALL && !read_stored(reader, at, &block, err))
            return false;
        reader->last_block_at = at;
        extent->block_count++;
        extent->event_count += block.event_count;
        at += sizeof(block) + block.stored_size;
    }
    reader->whole_size = at;
    reader->next_block_at = sizeof(struct file_header);
    if (!extent->block_count)
        return fail(err, NOWHERE, 0, "the recording is cut short before its first event");
    return true;
}

struct log_reader *log_reader_open(int fd, enum log_check check, struct error *err)
{
    struct log_reader *reader = must_calloc(1, sizeof(*reader));
    reader->fd = fd;
    reader->decompressor = ZSTD_createDCtx();
    if (check_file_header(reader, err) && survey(reader, check, err))
        return reader;
    log_reader_close(reader);
    return NULL;
}

void log_reader_close(struct log_reader *reader)
{
    if (!reader)
        return;
    close_fd(&reader->fd);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader);
}

const struct log_extent *log_extent(const struct log_reader *reader)
{
    return &reader->extent;
}

static bool load_block(struct log_reader *reader, uint64_t at, struct error *err)
{
    struct block_header block;
    reader->block_size = reader->position.item_at = 0;
    if (!read_block_header(reader, at, reader->position.events_before, &block, err) ||
        !read_stored(reader, at, &block, err))
        return false;
    uint64_t end = at + sizeof(block) + block.stored_size;
    size_t packed_size = ZSTD_decompressDCtx(reader->decompressor, reader->items, block.size,
                                             reader->stored, block.stored_size);
    if (ZSTD_isError(packed_size))
        return damaged(at, block.events_before, "it cannot be decompressed", err);
    if (!pool_expand(reader->fd, end, reader->items, packed_size, block.size))
        return damaged(at, block.events_before, "its items do not add up to its size", err);
    uint32_t events;
    if (log_check_items(reader->items, block.size, &events) != block.size)
        return damaged(at, block.events_before + events, "an item is malformed", err);
    if (events != block.event_count)
        return damaged(at, block.events_before, "it has the wrong number of events", err);
    reader->position = (struct log_position){ at, 0, block.events_before };
    reader->block_size = block.size;
    reader->next_block_at = end;
    return true;
}

enum log_result log_peek(struct log_reader *reader, struct item *item, struct error *err)
{
    if (reader->position.item_at == reader->block_size) {
        if (reader->next_block_at >= reader->whole_size)
            return LOG_OVER;
        if (!load_block(reader, reader->next_block_at, err))
            return LOG_DAMAGED;
    }
    struct item_header header;
    const uint8_t *at = reader->items + reader->position.item_at;
    memcpy(&header, at, sizeof(header));
    size_t fixed_size = shapes[header.type].fixed_size;
    item->type = header.type;
    memcpy(&item->event, at + sizeof(header), fixed_size);
    item->data = at + sizeof(header) + fixed_size;
    item->size = header.size - fixed_size;
    return LOG_ITEM;
}

enum log_result log_next(struct log_reader *reader, struct item *item, struct error *err)
{
    enum log_result result = log_peek(reader, item, err);
    if (result == LOG_ITEM) {
        size_t size = round_up(shapes[item->type].fixed_size + item->size, ITEM_ALIGNMENT);
        log_skip(reader, sizeof(struct item_header) + size, item->type == ITEM_EVENT);
    }
    return result;
}

struct log_position log_tell(const struct log_reader *reader)
{
    return reader->position;
}

bool log_seek(struct log_reader *reader, struct log_position position, struct error *err)
{
    bool is_loaded = reader->block_size && position.block_at == reader->position.block_at;
    if (!is_loaded && !load_block(reader, position.block_at, err))
        return false;
    reader->position = position;
    return true;
}

bool log_seek_last_block(struct log_reader *reader, struct error *err)
{
    return load_block(reader, reader->last_block_at, err);
}

const uint8_t *log_rest_of_block(const struct log_reader *reader, size_t *size)
{
    *size = reader->block_size - reader->position.item_at;
    return reader->items + reader->position.item_at;
}

void log_skip(struct log_reader *reader, size_t size, uint64_t event_count)
{
    reader->position.item_at += (uint32_t)size;
    reader->position.events_before += event_count;
}
