/* What must be known of an x86-64 instruction to run it at another address. Zydis decodes. */
#pragma once

#include "base/util.h"
#include "x86/registers.h"

#define X86_MAX_LENGTH 15

enum x86_kind {
    X86_PLAIN,
    X86_REPEAT, /* a string instruction with a rep prefix */
    X86_TRAP,   /* raises a signal after it has run: int3 */
    X86_HALT,   /* raises a signal instead of running: ud2, hlt */
    X86_JUMP,
    X86_BRANCH,       /* on a condition of the flags */
    X86_COUNT_BRANCH, /* loop, jrcxz */
    X86_CALL,
    X86_JUMP_INDIRECT,
    X86_CALL_INDIRECT,
    X86_RETURN,
    X86_XBEGIN,
    X86_XSAVE,
    X86_XRSTOR,
    X86_SAVE_X87, /* stores the address of the last x87 instruction */
    X86_SYSCALL,
    X86_RDTSC,
    X86_RDTSCP,
    X86_RDRAND,
    X86_RDPID,
    X86_CPUID,
    X86_XGETBV,
    X86_FOREIGN, /* leaves 64-bit mode, or reads some other state of the machine */
};

struct x86_instruction {
    uint64_t address;
    uint64_t target; /* of a direct branch, or of an operand relative to the instruction pointer */
    const char *name;
    enum x86_kind kind;
    uint8_t bytes[X86_MAX_LENGTH], length;
    uint8_t opcode, width_bits;
    uint8_t modrm_at, displacement_at; /* offsets into `bytes`; 0 if there is none */
    uint8_t reg, rm;                   /* the fields of ModRM, with their extensions */
    uint8_t vvvv;                      /* the extra register of VEX and EVEX */
    uint8_t segment_prefix;            /* 0 unless it is fs or gs */
    uint8_t x87_pointer_at;            /* X86_SAVE_X87: where in the operand the address goes */
    uint16_t popped;                   /* X86_RETURN: bytes of arguments */
    bool extends_index, has_short_address, is_relative;
    bool is_load, is_lea; /* `mov` from memory, or `lea`, into a whole register */
    bool reads_flags;
    bool sets_flags;    /* replaces every arithmetic flag, except perhaps the carry */
    bool writes_memory; /* not counting the stack; only known after X86_WITH_OPERANDS */
};

enum x86_decoding {
    X86_DECODED,
    X86_INVALID,
    X86_TRUNCATED
};
enum x86_depth {
    X86_QUICK,
    X86_WITH_OPERANDS
};

enum x86_decoding x86_decode(const uint8_t *bytes, size_t size, uint64_t address,
                             enum x86_depth depth, struct x86_instruction *instruction);

/* For X86_REPEAT: whether the flags that an iteration has left allow another. */
bool x86_repeat_goes_on(const struct x86_instruction *instruction, uint64_t flags);

const char *x86_register_name(enum x86_register which);
