/*
 * Where a value is when a thread stands at some instruction. One formula covers every case:
 *
 *     sum   = displacement + base + index * scale    (+ the load bias, + the thread's FS base)
 *     value = is_memory ? the `size` bytes at sum : sum >> shift
 *
 * The value is then cut to `size` bytes, and extended to 64 bits by its sign or by zeros.
 */
#pragma once

#include "base/util.h"

/* Offsets into x86-64's struct pt_regs, and ptrace's struct user_regs_struct. */
enum operand_register {
    OPERAND_NO_REGISTER = -1,
    OPERAND_R15 = 0,
    OPERAND_R14 = 8,
    OPERAND_R13 = 16,
    OPERAND_R12 = 24,
    OPERAND_RBP = 32,
    OPERAND_RBX = 40,
    OPERAND_R11 = 48,
    OPERAND_R10 = 56,
    OPERAND_R9 = 64,
    OPERAND_R8 = 72,
    OPERAND_RAX = 80,
    OPERAND_RCX = 88,
    OPERAND_RDX = 96,
    OPERAND_RSI = 104,
    OPERAND_RDI = 112,
    OPERAND_RSP = 152,
};

struct operand {
    const char *unreadable; /* NULL, or why it cannot be read; then only size and sign count */
    int64_t displacement;
    enum operand_register base, index;
    uint8_t scale; /* 1, 2, 4 or 8 */
    uint8_t size;  /* 1, 2, 4 or 8 */
    uint8_t shift; /* in bits: 8 for %ah and its kin */
    bool is_memory;
    bool is_signed;
    bool is_float;        /* the value is the bits of a float or double */
    bool needs_bias;      /* the displacement is an address of the file */
    bool is_thread_local; /* the displacement counts from the thread's FS base */
};

/* The constant 0, to start from. */
static inline struct operand operand_of_size(uint8_t size, bool is_signed)
{
    return (struct operand){ .base = OPERAND_NO_REGISTER,
                             .index = OPERAND_NO_REGISTER,
                             .scale = 1,
                             .size = size,
                             .is_signed = is_signed };
}
