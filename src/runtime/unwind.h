/*
 * The tables by which the stack of a process is walked while a probe fires.
 *
 * A file's .eh_frame is reduced to rows: from this address on, find the caller by this rule. The
 * rows fill the leaves of a tree of equal nodes, which every process that maps the file shares. A
 * process has a chain of such nodes too, which lists its executable regions. Nodes never change,
 * and name each other by number, so that any memory can hold them.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdint.h>

/* In the order of the kernel's struct sigcontext. */
enum unwind_register {
    UNWIND_R8,
    UNWIND_R9,
    UNWIND_R10,
    UNWIND_R11,
    UNWIND_R12,
    UNWIND_R13,
    UNWIND_R14,
    UNWIND_R15,
    UNWIND_RDI,
    UNWIND_RSI,
    UNWIND_RBP,
    UNWIND_RBX,
    UNWIND_RDX,
    UNWIND_RAX,
    UNWIND_RCX,
    UNWIND_RSP,
    UNWIND_RIP,
    UNWIND_REGISTER_COUNT,
};

/* How to find the CFA: the stack pointer before the call. The return address lies just under it. */
enum rule_kind {
    RULE_NONE,      /* nothing describes this code */
    RULE_OFFSET,    /* base + offset */
    RULE_LINK,      /* the same, but register `other` holds the return address */
    RULE_STORED,    /* the word at base + inner, plus outer */
    RULE_INDEXED,   /* the word at base + 8 * other + inner, plus outer */
    RULE_PLT,       /* base + offset, and a word more from byte `other` of each 16 */
    RULE_SIGNAL,    /* the kernel's signal frame holds every register */
    RULE_OUTERMOST, /* there is no caller */
    RULE_LOST,      /* it is described in a way that these cannot express */
    RULE_NODE,      /* look in node `offset` */
};

/* Where the caller's value of a register is. Any other number counts words below the CFA. */
enum {
    SLOT_UNCHANGED = 0,
    SLOT_AT_RBP = 254,
    SLOT_LOST = 255,
};

/* Only rbp and rbx are restored: compilers base no other frame that makes calls on a register. */
struct unwind_rule {
    union {
        int32_t offset;
        struct {
            int16_t inner, outer;
        };
    };
    uint8_t kind;
    uint8_t base : 4, other : 4;
    uint8_t rbp_slot, rbx_slot;
};

/* A return address is marked, since the call that it stands for is the instruction before it. */
#define FRAME_IS_RETURN (UINT64_C(1) << 63)

/* In the word that starts a user stack. */
#define OWNER_IS_CUT_SHORT (UINT64_C(1) << 63)
