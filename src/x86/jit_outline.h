/* What the compiler must know of a BPF program before it translates any instruction. */
#pragma once

#include "x86/jit.h"

/* These are newer than the oldest kernel headers that we build with. */
#define JIT_SIGNED_LOAD 0x80 /* BPF_MEMSX */
#define JIT_MAY_GOTO 0xe0    /* BPF_JCOND */

#define JIT_LOAD_WIDE (BPF_LD | BPF_DW)
#define JIT_LARGEST_FRAME 512

struct jit_subprogram {
    size_t start, end;
    uint32_t written; /* a bit for each BPF register */
    uint32_t depth;   /* bytes below r10 */
    bool calls_helper, calls_subprogram, has_may_goto;
};

struct jit_outline {
    const struct bpf_insn *code;
    size_t length;
    VEC(struct jit_subprogram) subprograms; /* in order; the first is the program */
    uint32_t *subprogram_at;                /* by instruction */
    bool *is_target;                        /* of a jump, by instruction */
};

/* Checks that every instruction is known and stays in bounds. Leaves the depths 0. */
bool jit_outline(struct arena *arena, const struct jit_input *input, struct jit_outline *outline,
                 struct error *err);

void jit_find_depths(struct arena *arena, struct jit_outline *outline);

static inline size_t jit_slots(const struct bpf_insn *insn)
{
    return insn->code == JIT_LOAD_WIDE ? 2 : 1;
}

static inline bool jit_is_jump(const struct bpf_insn *insn)
{
    return (BPF_CLASS(insn->code) == BPF_JMP || BPF_CLASS(insn->code) == BPF_JMP32) &&
           BPF_OP(insn->code) != BPF_CALL && BPF_OP(insn->code) != BPF_EXIT;
}

static inline bool jit_falls_through(const struct bpf_insn *insn)
{
    return insn->code != (BPF_JMP | BPF_EXIT) &&
           !(jit_is_jump(insn) && BPF_OP(insn->code) == BPF_JA);
}

/* Where a jump or a call leads, or which function's address is loaded. */
static inline size_t jit_target(const struct bpf_insn *code, size_t at)
{
    bool is_short = jit_is_jump(&code[at]) && code[at].code != (BPF_JMP32 | BPF_JA);
    return at + 1 + (size_t)(is_short ? code[at].off : code[at].imm);
}

/* The register that an atomic operation leaves the old value in, or -1. */
static inline int jit_fetched_into(const struct bpf_insn *insn)
{
    if (BPF_MODE(insn->code) != BPF_ATOMIC || !(insn->imm & BPF_FETCH))
        return -1;
    return insn->imm == BPF_CMPXCHG ? BPF_REG_0 : insn->src_reg;
}
