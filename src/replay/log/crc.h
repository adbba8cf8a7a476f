/* The CRC-32 of zlib and Ethernet, several times faster than zlib computes it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Continues from the CRC of what came before, which is 0 for nothing. */
uint32_t crc_extend(uint32_t crc, const void *bytes, size_t size);

static inline uint32_t log_crc(const void *bytes, size_t size)
{
    return crc_extend(0, bytes, size);
}
