#include "x86/jit_outline.h"

/* Keeps every distance in the machine code within 32 bits. */
#define LONGEST_PROGRAM (1 << 24)

static bool is_known_arithmetic(const struct bpf_insn *insn)
{
    bool is_wide = BPF_CLASS(insn->code) == BPF_ALU64;
    bool has_source = BPF_SRC(insn->code) == BPF_X;
    switch (BPF_OP(insn->code)) {
    case BPF_DIV:
    case BPF_MOD:
        return insn->off == 0 || insn->off == 1;
    case BPF_MOV:
        return !insn->off ||
               (has_source && (insn->off == 8 || insn->off == 16 || (is_wide && insn->off == 32)));
    case BPF_NEG:
        return !insn->off && !has_source;
    case BPF_END:
        return !insn->off && !(is_wide && has_source) &&
               (insn->imm == 16 || insn->imm == 32 || insn->imm == 64);
    default:
        return !insn->off && BPF_OP(insn->code) < BPF_END;
    }
}

static bool is_known_control(const struct bpf_insn *insn)
{
    bool is_plain = BPF_CLASS(insn->code) == BPF_JMP && BPF_SRC(insn->code) == BPF_K;
    switch (BPF_OP(insn->code)) {
    case BPF_JA:
        return BPF_SRC(insn->code) == BPF_K;
    case BPF_CALL:
        return is_plain && insn->src_reg <= BPF_PSEUDO_CALL;
    case BPF_EXIT:
    case JIT_MAY_GOTO:
        return is_plain && !insn->src_reg;
    default:
        return BPF_OP(insn->code) <= BPF_JSLE;
    }
}

static bool is_known_atomic(const struct bpf_insn *insn)
{
    int operation = insn->imm & ~BPF_FETCH;
    return BPF_MODE(insn->code) == BPF_ATOMIC &&
           (BPF_SIZE(insn->code) == BPF_W || BPF_SIZE(insn->code) == BPF_DW) &&
           (operation == BPF_ADD || operation == BPF_OR || operation == BPF_AND ||
            operation == BPF_XOR || insn->imm == BPF_XCHG || insn->imm == BPF_CMPXCHG);
}

static bool is_known(const struct bpf_insn *insn)
{
    unsigned mode = BPF_MODE(insn->code);
    switch (BPF_CLASS(insn->code)) {
    case BPF_LD:
        return insn->code == JIT_LOAD_WIDE &&
               (!insn->src_reg || insn->src_reg == BPF_PSEUDO_FUNC ||
                insn->src_reg == BPF_PSEUDO_MAP_IDX || insn->src_reg == BPF_PSEUDO_MAP_IDX_VALUE);
    case BPF_LDX:
        return mode == BPF_MEM || (mode == JIT_SIGNED_LOAD && BPF_SIZE(insn->code) != BPF_DW);
    case BPF_ST:
        return mode == BPF_MEM;
    case BPF_STX:
        return mode == BPF_MEM || is_known_atomic(insn);
    case BPF_ALU:
    case BPF_ALU64:
        return is_known_arithmetic(insn);
    default:
        return is_known_control(insn);
    }
}

/* The register that the instruction sets, calls aside, or -1. */
static int written_by(const struct bpf_insn *insn)
{
    switch (BPF_CLASS(insn->code)) {
    case BPF_LD:
    case BPF_LDX:
    case BPF_ALU:
    case BPF_ALU64:
        return insn->dst_reg;
    case BPF_STX:
        return jit_fetched_into(insn);
    default:
        return -1;
    }
}

static bool is_call(const struct bpf_insn *insn, unsigned kind)
{
    return insn->code == (BPF_JMP | BPF_CALL) && insn->src_reg == kind;
}

static bool names_subprogram(const struct bpf_insn *insn)
{
    return is_call(insn, BPF_PSEUDO_CALL) ||
           (insn->code == JIT_LOAD_WIDE && insn->src_reg == BPF_PSEUDO_FUNC);
}

static bool misses_frame(const struct bpf_insn *insn)
{
    static const int sizes[] = { 4, 2, 1, 8 };
    unsigned class = BPF_CLASS(insn->code);
    if (class != BPF_LDX && class != BPF_ST && class != BPF_STX)
        return false;
    return (class == BPF_LDX ? insn->src_reg : insn->dst_reg) == BPF_REG_10 &&
           (insn->off < -JIT_LARGEST_FRAME || insn->off + sizes[BPF_SIZE(insn->code) >> 3] > 0);
}

static bool misses_map(const struct jit_input *input, const struct bpf_insn *insn)
{
    if (insn->code != JIT_LOAD_WIDE || !insn->src_reg || insn->src_reg == BPF_PSEUDO_FUNC)
        return false;
    return (size_t)insn->imm >= input->map_count &&
           !(insn->src_reg == BPF_PSEUDO_MAP_IDX && insn->imm == JIT_CONTEXT_MAP);
}

static bool check(const struct jit_input *input, size_t at, struct error *err)
{
    const struct bpf_insn *insn = &input->code[at];
    if (!is_known(insn))
        return fail(err, NOWHERE, 0,
                    "opcode 0x%02x with source %d, offset %d and immediate %d is not supported",
                    insn->code, insn->src_reg, insn->off, insn->imm);
    if (insn->dst_reg > BPF_REG_10 || insn->src_reg > BPF_REG_10)
        return fail(err, NOWHERE, 0, "there is no register r%d", MAX(insn->dst_reg, insn->src_reg));
    if (written_by(insn) == BPF_REG_10)
        return fail(err, NOWHERE, 0, "r10 is read-only");
    if (misses_frame(insn))
        return fail(err, NOWHERE, 0, "the access at r10%+d leaves the frame", insn->off);
    if (insn->code == JIT_LOAD_WIDE && (at + 1 == input->length || insn[1].code))
        return fail(err, NOWHERE, 0, "a 64-bit immediate lacks its second half");
    if (misses_map(input, insn))
        return fail(err, NOWHERE, 0, "there is no map %d", insn->imm);
    if (is_call(insn, 0) &&
        ((size_t)insn->imm >= input->helper_count || !input->helpers[insn->imm]))
        return fail(err, NOWHERE, 0, "helper %d is not available in a process", insn->imm);
    if (!jit_is_jump(insn) && !names_subprogram(insn))
        return true;
    /* Only the second half of a 64-bit immediate has opcode 0. */
    size_t target = jit_target(input->code, at);
    if (target >= input->length || !input->code[target].code)
        return fail(err, NOWHERE, 0, "its target, %zd, is not an instruction", (ssize_t)target);
    return true;
}

static bool describe(struct jit_outline *outline, struct jit_subprogram *subprogram,
                     struct error *err)
{
    for (size_t at = subprogram->start; at < subprogram->end; at += jit_slots(&outline->code[at])) {
        const struct bpf_insn *insn = &outline->code[at];
        if (written_by(insn) >= 0)
            subprogram->written |= 1U << written_by(insn);
        subprogram->calls_helper |= is_call(insn, 0);
        subprogram->calls_subprogram |= is_call(insn, BPF_PSEUDO_CALL);
        subprogram->has_may_goto |= insn->code == (BPF_JMP | JIT_MAY_GOTO);
        if (!jit_is_jump(insn))
            continue;
        size_t target = jit_target(outline->code, at);
        if (target < subprogram->start || target >= subprogram->end)
            return fail(err, NOWHERE, 0, "BPF instruction %zu: the jump leaves its function", at);
        outline->is_target[target] = true;
    }
    if (jit_falls_through(&outline->code[subprogram->end - 1]))
        return fail(err, NOWHERE, 0, "BPF instruction %zu: the function runs past its end",
                    subprogram->end - 1);
    return true;
}

bool jit_outline(struct arena *arena, const struct jit_input *input, struct jit_outline *outline,
                 struct error *err)
{
    if (!input->length || input->length > LONGEST_PROGRAM)
        return fail(err, NOWHERE, 0, "a BPF program must have from 1 to %d instructions, not %zu",
                    LONGEST_PROGRAM, input->length);
    *outline = (struct jit_outline){
        .code = input->code,
        .length = input->length,
        .subprogram_at = NEW_ARRAY(arena, uint32_t, input->length),
        .is_target = NEW_ARRAY(arena, bool, input->length),
    };
    bool *is_start = NEW_ARRAY(arena, bool, input->length);
    for (size_t at = 0; at < input->length; at += jit_slots(&input->code[at])) {
        if (!check(input, at, err))
            return error_wrap(err, "BPF instruction %zu", at);
        if (names_subprogram(&input->code[at]))
            is_start[jit_target(input->code, at)] = true;
    }
    for (size_t at = 0; at < input->length; at++) {
        if (!at || is_start[at])
            VEC_PUSH(arena, &outline->subprograms, (struct jit_subprogram){ .start = at });
        size_t index = outline->subprograms.count - 1;
        outline->subprogram_at[at] = (uint32_t)index;
        outline->subprograms.items[index].end = at + 1;
    }
    VEC_EACH (subprogram, &outline->subprograms)
        if (!describe(outline, subprogram, err))
            return false;
    return true;
}
