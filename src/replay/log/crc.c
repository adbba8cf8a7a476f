/*
 * Carry-less multiplication folds a long message into 64 bytes that leave the same remainder. zlib
 * does the rest.
 */
#include "replay/log/crc.h"

#include <immintrin.h>
#include <string.h>
#include <zlib.h>

#define LANES 4
#define STRIDE (LANES * sizeof(__m128i))

/* `size` is a multiple of STRIDE. */
__attribute__((target("pclmul"))) static uint32_t fold(uint32_t crc, const uint8_t *bytes,
                                                       size_t size)
{
    /* x^(512 - 32) and x^(512 + 32) modulo the polynomial, with their bits reflected. */
    const __m128i factors = _mm_set_epi64x(0x1c6e41596, 0x154442bd4);
    __m128i lanes[LANES];
    memcpy(lanes, bytes, STRIDE);
    lanes[0] ^= _mm_cvtsi32_si128((int)~crc);
    for (size_t at = STRIDE; at < size; at += STRIDE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < LANES; i++)
            lanes[i] = _mm_clmulepi64_si128(lanes[i], factors, 0x00) ^
                       _mm_clmulepi64_si128(lanes[i], factors, 0x11) ^
                       _mm_loadu_si128((const void *)(bytes + at + i * sizeof(__m128i)));
    }
    return (uint32_t)crc32_z(UINT32_MAX, (const void *)lanes, STRIDE);
}

uint32_t crc_extend(uint32_t crc, const void *bytes, size_t size)
{
    size_t folded = __builtin_cpu_supports("pclmul") ? size - size % STRIDE : 0;
    if (folded)
        crc = fold(crc, bytes, folded);
    return size > folded ? (uint32_t)crc32_z(crc, (const uint8_t *)bytes + folded, size - folded)
                         : crc;
}
