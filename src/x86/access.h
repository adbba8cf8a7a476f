/* Which memory an instruction reads and writes. */
#pragma once

#include "x86/decode.h"

enum {
    X86_READS = 1,
    X86_WRITES = 2
};

enum x86_certainty {
    X86_EXACTLY,
    X86_AT_MOST,   /* a mask may leave out some of it, or all */
    X86_SOMEWHERE, /* the registers do not tell the address */
};

/* The register that says which elements of a store are made. The store leaves it as it was. */
struct x86_mask {
    enum {
        X86_NO_MASK,
        X86_MASK_BITS,   /* of a k register */
        X86_MASK_PACKED, /* the same, but the chosen elements are stored side by side */
        X86_MASK_SIGNS,  /* of the elements of a vector register */
    } kind;
    uint8_t number, element_size;
};

struct x86_access {
    uint64_t address, size;
    unsigned kinds;
    enum x86_certainty certainty;
    struct x86_mask mask; /* only with X86_AT_MOST */
};

struct x86_accesses {
    size_t count;
    struct x86_access items[3];
};

struct x86_state {
    const uint64_t *registers; /* by enum x86_register */
    uint64_t flags, fs_base, gs_base;
    bool is_after; /* the instruction has run. Not for X86_REPEAT. */
};

/* For X86_REPEAT, those of the next iteration. */
struct x86_accesses x86_find_accesses(const struct x86_instruction *instruction,
                                      struct x86_state state);

/* The iterations that remain of an X86_REPEAT, unless a comparison ends it. */
static inline uint64_t x86_repeat_count(const struct x86_instruction *instruction, uint64_t rcx)
{
    return instruction->has_short_address ? (uint32_t)rcx : rcx;
}
