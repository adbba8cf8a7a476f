#include "replay/log/pool.h"

#include <string.h>

#include "base/arena.h"

#define SLOT_BITS 16
#define WORTHWHILE_SIZE 1024
#define HASH_STEP 64
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

struct slot {
    uint64_t hash;
    uint64_t file_offset; /* 0 if they have been seen only once */
};

struct pool {
    int fd;
    struct slot slots[1 << SLOT_BITS];
    uint8_t earlier[CHUNK_LIMIT];
};

struct pooled_item {
    struct item_header header;
    struct pooled_write write;
};

struct pool *pool_new(int fd)
{
    struct pool *pool = must_calloc(1, sizeof(*pool));
    pool->fd = fd;
    return pool;
}

/* Sums each step's words before it mixes them in, which keeps up with memory. */
static uint64_t hash_of(const uint8_t *bytes, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at + HASH_STEP <= size; at += HASH_STEP) {
        uint64_t words[HASH_STEP / sizeof(uint64_t)];
        memcpy(words, bytes + at, sizeof(words));
        for (size_t i = 0; i < COUNT_OF(words); i++)
            hash += words[i];
        hash = (hash ^ hash >> 32) * HASH_MULTIPLIER;
    }
    return hash;
}

static bool is_stored_at(struct pool *pool, const struct pooling *block, uint64_t offset,
                         const uint8_t *bytes, size_t size)
{
    if (offset >= block->pool_offset)
        return offset - block->pool_offset + size <= block->pool_size &&
               !memcmp(block->pool + (offset - block->pool_offset), bytes, size);
    return pread(pool->fd, pool->earlier, size, (off_t)offset) == (ssize_t)size &&
           !memcmp(pool->earlier, bytes, size);
}

/* Where in the file the bytes are or will be, or 0 if they are new. */
static uint64_t find_or_add(struct pool *pool, struct pooling *block, const uint8_t *bytes,
                            size_t size)
{
    uint64_t hash = hash_of(bytes, size);
    struct slot *slot = &pool->slots[hash >> (64 - SLOT_BITS)];
    if (slot->hash == hash && slot->file_offset &&
        is_stored_at(pool, block, slot->file_offset, bytes, size))
        return slot->file_offset;
    if (slot->hash != hash || slot->file_offset) {
        *slot = (struct slot){ hash };
        return 0;
    }
    slot->file_offset = block->pool_offset + block->pool_size;
    memcpy(block->pool + block->pool_size, bytes, size);
    block->pool_size += size;
    return slot->file_offset;
}

void pool_gather(struct pool *pool, struct pooling *block)
{
    size_t kept = 0;
    for (size_t at = 0, size; at < block->items_size; at += size) {
        struct pooled_item item = { 0 };
        const uint8_t *bytes = block->items + at + sizeof(item.header) + sizeof(item.write.address);
        memcpy(&item.header, block->items + at, sizeof(item.header));
        size = item_stored_size(item.header);
        if (item.header.type == ITEM_WRITE && item.header.size > WORTHWHILE_SIZE) {
            memcpy(&item.write.address, bytes - sizeof(uint64_t), sizeof(uint64_t));
            item.write.size = item.header.size - sizeof(uint64_t);
            item.write.file_offset = find_or_add(pool, block, bytes, item.write.size);
        }
        if (item.write.file_offset) {
            item.header = (struct item_header){ POOLED_WRITE, sizeof(item.write) };
            memcpy(block->items + kept, &item, sizeof(item));
        } else if (kept != at) {
            memmove(block->items + kept, block->items + at, size);
        }
        kept += item.write.file_offset ? sizeof(item) : size;
    }
    block->items_size = kept;
}

/* Gives the size of the item that it has made, or 0. */
static size_t expand_write(int fd, uint64_t offset_limit, struct pooled_write write, uint8_t *item,
                           size_t room)
{
    if (write.size < POOLED_SIZE_MIN || write.size > MIN(CHUNK_LIMIT, offset_limit) ||
        write.file_offset > offset_limit - write.size)
        return 0;
    struct item_header header = { ITEM_WRITE, (uint32_t)(sizeof(write.address) + write.size) };
    size_t size = item_stored_size(header);
    if (size > room)
        return 0;
    memset(item + size - ITEM_ALIGNMENT, 0, ITEM_ALIGNMENT);
    item = mempcpy(mempcpy(item, &header, sizeof(header)), &write.address, sizeof(write.address));
    return pread(fd, item, write.size, (off_t)write.file_offset) == (ssize_t)write.size ? size : 0;
}

/* The packed items move to the far end first. Items only grow, so none is overwritten unread. */
bool pool_expand(int fd, uint64_t offset_limit, uint8_t *items, size_t packed_size, size_t size)
{
    size_t made = 0, at = size - packed_size;
    if (at)
        memmove(items + at, items, packed_size);
    while (made < at) {
        struct pooled_item item;
        if (size - at < sizeof(item.header))
            return false;
        memcpy(&item.header, items + at, sizeof(item.header));
        size_t item_size = item_stored_size(item.header);
        if (item_size > size - at)
            return false;
        at += item_size;
        if (item.header.type == POOLED_WRITE && item.header.size == sizeof(item.write)) {
            memcpy(&item, items + at - item_size, sizeof(item));
            item_size = expand_write(fd, offset_limit, item.write, items + made, at - made);
        } else {
            memmove(items + made, items + at - item_size, item_size);
        }
        if (!item_size)
            return false;
        made += item_size;
    }
    return true;
}
