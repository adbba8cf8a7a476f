/*
 * Finds how far below r10 each function's frame can be touched.
 *
 * The offsets written beside r10 do not tell: a copy of it can be moved, spilled and passed to a
 * function that reaches below it. So each value is followed through the whole program, as the
 * frames that it may point into and the lowest offset that it may have there. The program is swept
 * until nothing changes. An offset that cannot be bounded costs the largest frame that BPF allows.
 *
 * Like the kernel, this takes a helper to touch memory only from a pointer upwards, and to hand
 * pointers into frames to nothing but its callback.
 */
#include "x86/jit_outline.h"

#define WORD 8
#define UNBOUNDED INT32_MIN
/* After so many sweeps, an offset that still sinks is in a loop. */
#define PATIENT_SWEEPS 8
/* Functions whose numbers differ by this much share a bit, and so a depth. */
#define FRAME_BITS 64

struct value {
    uint64_t frames; /* 0 for anything but a pointer into a frame */
    int32_t lowest;
};

struct registers {
    struct value of[MAX_BPF_REG];
};

struct flow {
    struct registers entry;
    struct value result;
    struct value slots[JIT_LARGEST_FRAME / WORD]; /* what is stored straight through r10 */
};

struct analysis {
    struct arena *arena;
    struct jit_outline *outline;
    struct flow *flows;               /* by function */
    struct registers **at_target;     /* by instruction */
    struct value spilled[FRAME_BITS]; /* all the slots of a frame */
    struct value stored;              /* through any other register, so it may be anywhere */
    struct registers for_callbacks;
    uint32_t depths[FRAME_BITS]; /* reached through other registers than r10 */
    unsigned sweeps;
    bool has_changed;
};

static struct value either(struct value a, struct value b)
{
    if (!a.frames || !b.frames)
        return a.frames ? a : b;
    return (struct value){ a.frames | b.frames, MIN(a.lowest, b.lowest) };
}

static struct value moved(struct value value, int64_t distance)
{
    int64_t lowest = value.lowest + distance;
    if (value.lowest != UNBOUNDED)
        value.lowest = (int32_t)MAX(MIN(lowest, INT32_MAX), UNBOUNDED);
    return value;
}

static void merge(struct analysis *analysis, struct value *known, struct value value)
{
    struct value both = either(*known, value);
    if (!value.frames || (both.frames == known->frames && both.lowest == known->lowest))
        return;
    if (known->frames && both.lowest < known->lowest && analysis->sweeps > PATIENT_SWEEPS)
        both.lowest = UNBOUNDED;
    *known = both;
    analysis->has_changed = true;
}

static void merge_all(struct analysis *analysis, struct registers *known,
                      const struct registers *now, unsigned first, unsigned last)
{
    for (unsigned reg = first; reg <= last; reg++)
        merge(analysis, &known->of[reg], now->of[reg]);
}

static void touch(struct analysis *analysis, struct value pointer, int offset)
{
    int64_t depth = -(int64_t)moved(pointer, offset).lowest;
    for (uint64_t left = pointer.frames; left && depth > 0; left &= left - 1) {
        uint32_t *known = &analysis->depths[__builtin_ctzll(left)];
        *known = MAX(*known, (uint32_t)MIN(depth, JIT_LARGEST_FRAME));
    }
}

static void follow_arithmetic(const struct bpf_insn *insn, struct registers *now)
{
    struct value *to = &now->of[insn->dst_reg];
    unsigned operation = BPF_OP(insn->code);
    bool has_source = BPF_SRC(insn->code) == BPF_X && operation != BPF_END;
    struct value from = has_source ? now->of[insn->src_reg] : (struct value){ 0 };
    if (BPF_CLASS(insn->code) == BPF_ALU && operation != BPF_END)
        *to = (struct value){ 0 };
    else if (operation == BPF_MOV)
        *to = from;
    else if (!has_source && (operation == BPF_ADD || operation == BPF_SUB))
        *to = moved(*to, operation == BPF_ADD ? insn->imm : -(int64_t)insn->imm);
    else
        *to = (struct value){ to->frames | from.frames, UNBOUNDED };
}

static void follow_access(struct analysis *analysis, size_t function, const struct bpf_insn *insn,
                          struct registers *now)
{
    unsigned class = BPF_CLASS(insn->code);
    unsigned base = class == BPF_LDX ? insn->src_reg : insn->dst_reg;
    struct value *slot = NULL;
    struct value content = analysis->stored;
    if (base == BPF_REG_10) {
        uint32_t *depth = &analysis->outline->subprograms.items[function].depth;
        *depth = MAX(*depth, (uint32_t)-insn->off);
        slot = &analysis->flows[function].slots[(-insn->off - 1) / WORD];
        content = either(content, *slot);
    } else {
        touch(analysis, now->of[base], insn->off);
        for (uint64_t left = now->of[base].frames; left; left &= left - 1)
            content = either(content, analysis->spilled[__builtin_ctzll(left)]);
    }
    bool is_whole = BPF_SIZE(insn->code) == BPF_DW;
    if (class == BPF_STX && is_whole) {
        struct value value = now->of[insn->src_reg];
        merge(analysis, slot ? slot : &analysis->stored, value);
        if (slot)
            merge(analysis, &analysis->spilled[function % FRAME_BITS], value);
    }
    int loaded = class == BPF_LDX ? insn->dst_reg : jit_fetched_into(insn);
    if (loaded >= 0)
        now->of[loaded] = is_whole ? content : (struct value){ 0 };
}

static struct flow *flow_of_target(struct analysis *analysis, size_t at)
{
    const struct jit_outline *outline = analysis->outline;
    return &analysis->flows[outline->subprogram_at[jit_target(outline->code, at)]];
}

static void follow_call(struct analysis *analysis, size_t at, struct registers *now)
{
    const struct bpf_insn *insn = &analysis->outline->code[at];
    struct value result = { 0 };
    if (insn->src_reg == BPF_PSEUDO_CALL) {
        struct flow *callee = flow_of_target(analysis, at);
        merge_all(analysis, &callee->entry, now, BPF_REG_1, BPF_REG_5);
        result = callee->result;
    } else if (insn->imm == BPF_FUNC_loop) {
        merge(analysis, &analysis->for_callbacks.of[BPF_REG_2], now->of[BPF_REG_3]);
    } else if (insn->imm == BPF_FUNC_for_each_map_elem) {
        merge(analysis, &analysis->for_callbacks.of[BPF_REG_4], now->of[BPF_REG_3]);
    }
    for (unsigned reg = BPF_REG_1; reg <= BPF_REG_5; reg++) {
        if (insn->src_reg != BPF_PSEUDO_CALL)
            touch(analysis, now->of[reg], 0);
        now->of[reg] = (struct value){ 0 };
    }
    now->of[BPF_REG_0] = result;
}

static struct registers *registers_at(struct analysis *analysis, size_t target)
{
    if (!analysis->at_target[target])
        analysis->at_target[target] = NEW(analysis->arena, struct registers);
    return analysis->at_target[target];
}

static void follow(struct analysis *analysis, size_t function, size_t at, struct registers *now)
{
    const struct bpf_insn *code = analysis->outline->code;
    const struct bpf_insn *insn = &code[at];
    unsigned class = BPF_CLASS(insn->code);
    if (class == BPF_ALU || class == BPF_ALU64) {
        follow_arithmetic(insn, now);
    } else if (class == BPF_LD) {
        now->of[insn->dst_reg] = (struct value){ 0 };
        if (insn->src_reg == BPF_PSEUDO_FUNC)
            merge_all(analysis, &flow_of_target(analysis, at)->entry, &analysis->for_callbacks,
                      BPF_REG_1, BPF_REG_5);
    } else if (class != BPF_JMP && class != BPF_JMP32) {
        follow_access(analysis, function, insn, now);
    } else if (jit_is_jump(insn)) {
        merge_all(analysis, registers_at(analysis, jit_target(code, at)), now, BPF_REG_0,
                  BPF_REG_9);
    } else if (BPF_OP(insn->code) == BPF_CALL) {
        follow_call(analysis, at, now);
    } else {
        merge(analysis, &analysis->flows[function].result, now->of[BPF_REG_0]);
    }
}

static void sweep(struct analysis *analysis, size_t function)
{
    const struct jit_outline *outline = analysis->outline;
    const struct jit_subprogram *subprogram = &outline->subprograms.items[function];
    struct registers now = analysis->flows[function].entry;
    for (size_t at = subprogram->start; at < subprogram->end; at += jit_slots(&outline->code[at])) {
        if (outline->is_target[at]) {
            struct registers *known = registers_at(analysis, at);
            merge_all(analysis, known, &now, BPF_REG_0, BPF_REG_9);
            now = *known;
        }
        now.of[BPF_REG_10] = (struct value){ UINT64_C(1) << function % FRAME_BITS, 0 };
        follow(analysis, function, at, &now);
        if (!jit_falls_through(&outline->code[at]))
            now = (struct registers){ 0 };
    }
}

void jit_find_depths(struct arena *arena, struct jit_outline *outline)
{
    size_t count = outline->subprograms.count;
    struct analysis analysis = {
        .arena = arena,
        .outline = outline,
        .flows = NEW_ARRAY(arena, struct flow, count),
        .at_target = NEW_ARRAY(arena, struct registers *, outline->length),
    };
    do {
        analysis.has_changed = false;
        analysis.sweeps++;
        for (size_t i = 0; i < count; i++)
            sweep(&analysis, i);
    } while (analysis.has_changed);
    for (size_t i = 0; i < count; i++) {
        uint32_t *depth = &outline->subprograms.items[i].depth;
        *depth = (uint32_t)round_up(MAX(*depth, analysis.depths[i % FRAME_BITS]), WORD);
    }
}
