/*
 * The instructions of one function, and what matters about each to someone who would probe it.
 *
 * A breakpoint in data, or in the middle of an instruction, corrupts the program. So code is found
 * by following control from the entry. What that misses (the cases of a switch, exception handlers)
 * counts only if it decodes exactly from one known instruction to the next.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum flow {
    FLOW_ONWARD,
    FLOW_CALL,
    FLOW_BRANCH, /* conditional */
    FLOW_JUMP,
    FLOW_INDIRECT_JUMP,
    FLOW_RETURN,
    FLOW_TRAP,
};

#define SURVEY_NO_REGISTER (-1)
#define SURVEY_NO_CONDITION 0xff /* the branch tests a register, not the flags */

/* Registers have x86's own numbers. An address counted from rip is all in the displacement. */
struct jump_operand {
    int64_t displacement;
    int8_t base, index;
    uint8_t scale;
    bool is_memory, is_relative;
};

struct surveyed {
    uint64_t address;
    uint64_t target;      /* where it goes, or else an address or constant that it loads; or 0 */
    uint64_t relative_to; /* the address that an operand counted from rip stands for */
    struct jump_operand operand; /* of an indirect jump */
    enum flow flow;
    uint8_t length;
    uint8_t condition;   /* of a branch: the low four bits of its opcode */
    bool is_filler;      /* a nop, or endbr64 */
    bool is_switch;      /* an indirect jump that is sure to stay in the function */
    bool adds_registers; /* into operand.base */
    bool is_emulated;    /* a uprobe on it needs no single step, which makes it ten times cheaper */
    bool enters_kernel, touches_memory;
    bool changes_arguments; /* writes the stack pointer, or a register that passes an argument */
    bool may_see_return_address;
    bool is_nop;
    bool is_movable;             /* a copy elsewhere can be made to do the same */
    bool computes_sum;           /* add, sub, or a lea that is not counted from rip */
    bool copies_register;        /* from operand.base */
    bool loads_table_entry;      /* 32 bits, through an index */
    uint8_t modrm_at;            /* the offset of its ModRM byte, or 0 */
    uint8_t relative_at;         /* the offset of a displacement that is counted from rip, or 0 */
    uint16_t written_registers;  /* a bit for each */
    const char *uprobe_obstacle; /* why it must not have one, or NULL */
};

struct survey {
    struct surveyed *items; /* by rising address */
    size_t count, capacity;
};

/* Loads the decoder. Call it before survey_code(). */
bool survey_prepare(struct error *err);

/* Control comes in at `entry`, an offset into the bytes. Empty if that cannot be decoded. */
struct survey survey_code(struct arena *arena, const uint8_t *bytes, size_t size, uint64_t address,
                          size_t entry);

/* The instruction that starts there, or NULL. */
const struct surveyed *survey_find(const struct survey *survey, uint64_t address);

static inline bool flow_goes_on(enum flow flow)
{
    return flow <= FLOW_BRANCH;
}
