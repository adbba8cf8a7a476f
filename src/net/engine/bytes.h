/* Big-endian fields and Internet checksums, in bytes whose bounds the parser has checked. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t get16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t get32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return __builtin_bswap32(value);
}

/* Each of these gives the place after what it wrote. */
static inline uint8_t *put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    memcpy(at, bytes, size);
    return at + size;
}

static inline uint8_t *put16(uint8_t *at, size_t value)
{
    uint16_t swapped = __builtin_bswap16((uint16_t)value);
    return put_bytes(at, &swapped, sizeof(swapped));
}

static inline uint8_t *put32(uint8_t *at, uint32_t value)
{
    uint32_t swapped = __builtin_bswap32(value);
    return put_bytes(at, &swapped, sizeof(swapped));
}

static inline uint16_t sum_fold(uint64_t sum)
{
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)sum;
}

/* The ones' complement sum. It is taken in the host's order, which only swaps its two bytes. */
static inline uint16_t sum_bytes(const uint8_t *bytes, size_t size)
{
    uint64_t sum = 0;
    uint32_t word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, bytes, sizeof(word));
        sum += word;
    }
    for (size_t i = 0; i < size; i++)
        sum += (uint32_t)bytes[i] << (8 * i);
    return __builtin_bswap16(sum_fold(sum));
}

/* Mends a checksum after bytes that summed to `before` were changed (RFC 1624). */
static inline void checksum_adjust(uint8_t *field, uint16_t before, uint16_t after)
{
    put16(field,
          (uint16_t)~sum_fold((uint64_t)(uint16_t)~get16(field) + (uint16_t)~before + after));
}
