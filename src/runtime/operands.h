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
