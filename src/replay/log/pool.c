#include "replay/log/pool.h"

#include <assert.h>
#include <emmintrin.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "base/reader.h"
#include "x86/decode.h"

#define SLOT_BITS 16
#define WORTHWHILE_SIZE 1024
#define PATCH_STEP 32
#define HASH_STEP 64
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

struct slot {
    uint32_t hash;
    uint32_t patched;     /* the size of all patches to these bytes so far */
    uint64_t file_offset; /* 0 if they have been seen only once */
};

struct pool {
    int fd;
    struct slot slots[1 << SLOT_BITS];
    uint8_t earlier[CHUNK_LIMIT];
    struct {
        struct item_header header;
        struct pooled_write write;
    } item;
    uint8_t patches[PATCHES_LIMIT];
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

/* Bytes that an earlier write left in a pool, or NULL. */
static const uint8_t *fetch(struct pool *pool, const struct pooling *block, uint64_t offset,
                            size_t size)
{
    if (offset >= block->pool_offset)
        return offset - block->pool_offset + size <= block->pool_size
                   ? block->pool + (offset - block->pool_offset)
                   : NULL;
    return pread(pool->fd, pool->earlier, size, (off_t)offset) == (ssize_t)size ? pool->earlier
                                                                                : NULL;
}

/* Compares PATCH_STEP bytes. */
static bool differs(const void *one, const void *other)
{
    const __m128i *a = one, *b = other;
    __m128i same = _mm_cmpeq_epi8(_mm_loadu_si128(a), _mm_loadu_si128(b)) &
                   _mm_cmpeq_epi8(_mm_loadu_si128(a + 1), _mm_loadu_si128(b + 1));
    return _mm_movemask_epi8(same) != UINT16_MAX;
}

/* Gives the size of the patches that turn `old` into `new`, or SIZE_MAX if that is above `room`. */
static size_t make_patches(const uint8_t *old, const uint8_t *new, size_t size, uint8_t *patches,
                           size_t room)
{
    if (!room || size % PATCH_STEP)
        return memcmp(old, new, size) == 0 ? 0 : SIZE_MAX;
    size_t used = 0;
    for (size_t at = 0; at < size; at += PATCH_STEP) {
        size_t start = at;
        while (at < size && differs(old + at, new + at))
            at += PATCH_STEP;
        struct pool_patch patch = { (uint32_t)start, (uint32_t)(at - start) };
        if (!patch.size)
            continue;
        if (sizeof(patch) + patch.size > room - used)
            return SIZE_MAX;
        memcpy(mempcpy(patches + used, &patch, sizeof(patch)), new + start, patch.size);
        used += sizeof(patch) + patch.size;
    }
    return used;
}

/* A database reads a page again after small changes, so there the place is a better clue. */
static uint64_t place_of(const struct event *event, size_t size)
{
    if (event->kind != EVENT_SYSCALL || event->code != SYS_pread64)
        return 0;
    uint64_t hash = (event->registers.r[R10] + (event->registers.r[RDI] << 48)) * HASH_MULTIPLIER;
    return ((hash ^ hash >> 32) + size) * HASH_MULTIPLIER | 1;
}

/* Fills in pool->item. False if the bytes are new, and should be stored as they are. */
static bool find_or_add(struct pool *pool, struct pooling *block, uint64_t place,
                        const uint8_t *bytes, size_t size)
{
    uint64_t hash = place ? place : hash_of(bytes, size);
    struct slot *slot = &pool->slots[hash >> (64 - SLOT_BITS)];
    bool is_known = slot->hash == (uint32_t)hash;
    const uint8_t *old =
        is_known && slot->file_offset ? fetch(pool, block, slot->file_offset, size) : NULL;
    /* Once patches have cost as much as the bytes would, a fresh copy is the better buy. */
    size_t room = place ? MIN(size - MIN(slot->patched, size), MIN(size / 2, PATCHES_LIMIT)) : 0;
    size_t patches_size = old ? make_patches(old, bytes, size, pool->patches, room) : SIZE_MAX;
    if (patches_size != SIZE_MAX) {
        slot->patched += (uint32_t)patches_size;
    } else if (!is_known || (!place && slot->file_offset)) {
        *slot = (struct slot){ (uint32_t)hash };
        return false;
    } else {
        *slot = (struct slot){ (uint32_t)hash, 0, block->pool_offset + block->pool_size };
        memcpy(block->pool + block->pool_size, bytes, size);
        block->pool_size += size;
        patches_size = 0;
    }
    pool->item.header =
        (struct item_header){ POOLED_WRITE, (uint32_t)(sizeof(pool->item.write) + patches_size) };
    pool->item.write.file_offset = slot->file_offset;
    pool->item.write.size = size;
    return true;
}

void pool_gather(struct pool *pool, struct pooling *block)
{
    assert(block->pool);
    struct event event = { 0 };
    size_t kept = 0;
    for (size_t at = 0, size; at < block->items_size; at += size) {
        struct item_header header;
        const uint8_t *body = block->items + at + sizeof(header);
        memcpy(&header, block->items + at, sizeof(header));
        size = item_stored_size(header);
        if (header.type == ITEM_EVENT)
            memcpy(&event, body, sizeof(event));
        if (header.type == ITEM_WRITE && header.size > WORTHWHILE_SIZE &&
            find_or_add(pool, block, place_of(&event, header.size), body + sizeof(uint64_t),
                        header.size - sizeof(uint64_t))) {
            memcpy(&pool->item.write.address, body, sizeof(uint64_t));
            memcpy(mempcpy(block->items + kept, &pool->item, sizeof(pool->item)), pool->patches,
                   pool->item.header.size - sizeof(pool->item.write));
            kept += item_stored_size(pool->item.header);
            continue;
        }
        if (kept != at)
            memmove(block->items + kept, block->items + at, size);
        kept += size;
    }
    block->items_size = kept;
}

static bool apply_patches(struct reader patches, uint8_t *bytes, size_t size)
{
    while (patches.left) {
        uint64_t at = read_le(&patches, sizeof(uint32_t));
        uint64_t length = read_le(&patches, sizeof(uint32_t));
        const uint8_t *new = read_bytes(&patches, length);
        if (!new || !length || at + length > size)
            return false;
        memcpy(bytes + at, new, length);
    }
    return true;
}

/* Gives the size of the item that it has made, or 0. That may overlap the `body` of the old one. */
static size_t expand_write(int fd, uint64_t offset_limit, const uint8_t *body, size_t body_size,
                           uint8_t *item, size_t room)
{
    struct pooled_write write;
    uint8_t patches[PATCHES_LIMIT];
    size_t patches_size = body_size - sizeof(write);
    if (body_size < sizeof(write) || patches_size > sizeof(patches))
        return 0;
    memcpy(&write, body, sizeof(write));
    memcpy(patches, body + sizeof(write), patches_size);
    if (write.size < POOLED_SIZE_MIN + patches_size ||
        write.size > MIN(CHUNK_LIMIT, offset_limit) ||
        write.file_offset > offset_limit - write.size)
        return 0;
    struct item_header header = { ITEM_WRITE, (uint32_t)(sizeof(write.address) + write.size) };
    size_t size = item_stored_size(header);
    if (size > room)
        return 0;
    memset(item + size - ITEM_ALIGNMENT, 0, ITEM_ALIGNMENT);
    item = mempcpy(mempcpy(item, &header, sizeof(header)), &write.address, sizeof(write.address));
    bool is_whole = pread(fd, item, write.size, (off_t)write.file_offset) == (ssize_t)write.size &&
                    apply_patches((struct reader){ patches, patches_size }, item, write.size);
    return is_whole ? size : 0;
}

/* The packed items move to the far end first. Items only grow, so none is overwritten unread. */
bool pool_expand(int fd, uint64_t offset_limit, uint8_t *items, size_t packed_size, size_t size)
{
    size_t made = 0, at = size - packed_size;
    if (at)
        memmove(items + at, items, packed_size);
    while (made < at) {
        struct item_header header;
        const uint8_t *item = items + at;
        if (size - at < sizeof(header))
            return false;
        memcpy(&header, item, sizeof(header));
        size_t item_size = item_stored_size(header);
        if (item_size > size - at)
            return false;
        at += item_size;
        if (header.type == POOLED_WRITE)
            item_size = expand_write(fd, offset_limit, item + sizeof(header), header.size,
                                     items + made, at - made);
        else
            memmove(items + made, item, item_size);
        if (!item_size)
            return false;
        made += item_size;
    }
    return true;
}
