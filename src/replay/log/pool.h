/*
 * Finds writes whose bytes the recording already holds. A database reads its pages over and over,
 * and each run of a compiler reads the same headers, too far apart for compression to notice.
 *
 * Bytes are stored as usual the first time, go into a pool the second time, and are only referred
 * to after that, with patches if a little has changed. A hash finds them, and a comparison with the
 * file decides.
 */
#pragma once

#include "replay/log/format.h"

struct pool;

/* `fd` is the recording, open for reading too. */
struct pool *pool_new(int fd);

struct pooling {
    uint8_t *items;
    size_t items_size; /* shrinks */
    uint8_t *pool;     /* has room for `items_size` bytes, and is to be written at `pool_offset` */
    size_t pool_size;  /* grows, from 0 */
    uint64_t pool_offset;
};

/* Turns the block's repeated writes into pooled ones, in place. */
void pool_gather(struct pool *pool, struct pooling *block);

/*
 * The reverse: makes `size` bytes of items out of the `packed_size` that are there. False if they
 * are malformed, or refer to bytes at or beyond `offset_limit`.
 */
bool pool_expand(int fd, uint64_t offset_limit, uint8_t *items, size_t packed_size, size_t size);
