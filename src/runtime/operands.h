/* The arithmetic of a row's operands, for the kernel's routines and the resident alike. */
#pragma once

#include "runtime/rows.h"

static inline __attribute__((always_inline)) uint64_t
operand_extended(uint64_t value, const struct row_operand *operand)
{
    uint64_t unused_bits = (64 - operand->size * 8U) & 63;
    value = value >> (operand->shift & 63) << unused_bits;
    return operand->is_signed ? (uint64_t)((int64_t)value >> unused_bits) : value >> unused_bits;
}

/* For ROW_IF_OUTSIDE at `place`. A jump to the function's own start is a tail call too. */
static inline __attribute__((always_inline)) int target_is_outside(const struct probe_row *row,
                                                                   uint64_t place, uint64_t target)
{
    uint64_t start = place + (uint64_t)(int64_t)row->function_start;
    return target - start - 1 >= row->function_size - 1;
}

/* For ROW_IF_TAKEN. */
static inline __attribute__((always_inline)) int branch_is_taken(uint64_t flags, uint64_t condition)
{
    uint64_t carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    uint64_t sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    /* In the order of x86's condition codes, each of which is followed by its opposite. */
    uint64_t truths = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                      parity << 5 | less << 6 | (less | zero) << 7;
    return (truths >> (condition >> 1 & 7) ^ condition) & 1;
}
