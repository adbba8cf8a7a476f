/* DWARF's integers of variable length. Bits past the 64th are dropped. */
#pragma once

#include "base/reader.h"

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0;
    for (uint64_t shift = 0;; shift += 7) {
        uint64_t byte = read_le(reader, 1);
        if (shift < 64)
            value |= (byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        bool is_negative = is_signed && (byte & 0x40) && shift + 7 < 64;
        return is_negative ? value | UINT64_MAX << (shift + 7) : value;
    }
}

static inline uint64_t read_uleb(struct reader *reader)
{
    return read_leb128(reader, false);
}

/* In two's complement, so that arithmetic on a hostile value wraps. */
static inline uint64_t read_sleb(struct reader *reader)
{
    return read_leb128(reader, true);
}

/* A length, then that many bytes. */
static inline struct reader read_block(struct reader *reader)
{
    uint64_t size = read_uleb(reader);
    const uint8_t *bytes = read_bytes(reader, size);
    return (struct reader){ bytes, bytes ? size : 0, !bytes };
}
