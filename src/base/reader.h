/* Bounded reading of untrusted bytes. Failure sticks, so read a whole header and check once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct reader {
    const uint8_t *at;
    size_t left;
    bool truncated;
};

/* The next `size` bytes, or NULL if there are fewer. */
static inline const uint8_t *read_bytes(struct reader *reader, size_t size)
{
    if (reader->truncated || reader->left < size) {
        reader->truncated = true;
        return NULL;
    }
    const uint8_t *bytes = reader->at;
    reader->at += size;
    reader->left -= size;
    return bytes;
}

/* A little-endian integer of at most 8 bytes; 0 if there are too few. */
static inline uint64_t read_le(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = read_bytes(reader, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}
