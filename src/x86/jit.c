/*
 * Each BPF register has an x86 register, chosen so that BPF's calling convention is C's. r10 needs
 * none, for it lies at a fixed distance from rsp. The context stays in r9: compiled functions leave
 * it alone, and one that calls helpers keeps a copy. From the top, a frame holds
 *
 *     the return address
 *     those of r6 to r9 that the function writes
 *     the budget of may_goto, if it has one
 *     the context, if it calls a helper            <- BPF's r10
 *     BPF's stack, padded to align calls           <- rsp
 */
#include "x86/jit.h"

#include "x86/jit_emit.h"
#include "x86/jit_outline.h"

#define WORD 8
#define CONTEXT R9
#define SPARE R11
#define SAVED_RAX R10
#define MAY_GOTO_BUDGET (1 << 23) /* the kernel's */

enum opcode {
    OP_MOVSXD = 0x63,
    OP_PUSH = 0x50,
    OP_POP = 0x58,
    OP_PUSH_IMMEDIATE = 0x68,
    OP_IMUL_IMMEDIATE = 0x69,
    OP_GROUP_IMMEDIATE = 0x81,
    OP_GROUP_SMALL = 0x83,
    OP_TEST = 0x85,
    OP_XCHG = 0x87,
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_EXTEND_RAX = 0x99,
    OP_SET = 0xb8,
    OP_SHIFT = 0xc1,
    OP_RET = 0xc3,
    OP_STORE_IMMEDIATE = 0xc7,
    OP_SHIFT_BY_CL = 0xd3,
    OP_UNARY = 0xf7,
    OP_INDIRECT = 0xff,
    OP_IMUL = 0x0faf,
    OP_CMPXCHG = 0x0fb1,
    OP_MOVZX_8 = 0x0fb6,
    OP_MOVZX_16 = 0x0fb7,
    OP_MOVSX_8 = 0x0fbe,
    OP_MOVSX_16 = 0x0fbf,
    OP_XADD = 0x0fc1,
    OP_BSWAP = 0x0fc8,
};

/* What ModRM's reg field selects within an opcode. */
enum {
    GROUP_ADD,
    GROUP_OR,
    GROUP_AND = 4,
    GROUP_SUB,
    GROUP_XOR,
    GROUP_CMP
};
enum {
    SHIFT_ROTATE,
    SHIFT_LEFT = 4,
    SHIFT_RIGHT,
    SHIFT_SIGNED = 7
};
enum {
    UNARY_TEST,
    UNARY_NEG = 3,
    UNARY_DIV = 6,
    UNARY_IDIV
};
enum {
    INDIRECT_CALL = 2
};

#define ROW(code) (BPF_OP(code) >> 4)

static const uint8_t homes[MAX_BPF_REG] = { RAX, RDI, RSI, RDX, RCX, R8, RBX, RBP, R14, R15, RSP };

static const uint8_t selectors[16] = {
    [ROW(BPF_ADD)] = GROUP_ADD,   [ROW(BPF_SUB)] = GROUP_SUB,     [ROW(BPF_OR)] = GROUP_OR,
    [ROW(BPF_AND)] = GROUP_AND,   [ROW(BPF_XOR)] = GROUP_XOR,     [ROW(BPF_LSH)] = SHIFT_LEFT,
    [ROW(BPF_RSH)] = SHIFT_RIGHT, [ROW(BPF_ARSH)] = SHIFT_SIGNED,
};

static const enum x86_condition conditions[16] = {
    [ROW(BPF_JEQ)] = IF_EQUAL,     [ROW(BPF_JNE)] = IF_NOT_EQUAL,    [ROW(BPF_JGT)] = IF_ABOVE,
    [ROW(BPF_JLE)] = IF_NOT_ABOVE, [ROW(BPF_JLT)] = IF_BELOW,        [ROW(BPF_JGE)] = IF_NOT_BELOW,
    [ROW(BPF_JSGT)] = IF_GREATER,  [ROW(BPF_JSLE)] = IF_NOT_GREATER, [ROW(BPF_JSLT)] = IF_LESS,
    [ROW(BPF_JSGE)] = IF_NOT_LESS, [ROW(BPF_JSET)] = IF_NOT_EQUAL,
};

#define SIZE_ROW(code) (BPF_SIZE(code) >> 3)

static const struct access {
    unsigned load, signed_load, store, store_immediate, immediate_size;
} accesses[] = {
    [SIZE_ROW(BPF_B)] = { OP_MOVZX_8, OP_MOVSX_8, WITH_BYTE_REGISTER | (OP_STORE - 1),
                          OP_STORE_IMMEDIATE - 1, 1 },
    [SIZE_ROW(BPF_H)] = { OP_MOVZX_16, OP_MOVSX_16, WITH_16_BITS | OP_STORE,
                          WITH_16_BITS | OP_STORE_IMMEDIATE, 2 },
    [SIZE_ROW(BPF_W)] = { OP_LOAD, OP_MOVSXD, OP_STORE, OP_STORE_IMMEDIATE, 4 },
    [SIZE_ROW(BPF_DW)] = { WITH_64_BITS | OP_LOAD, 0, WITH_64_BITS | OP_STORE,
                           WITH_64_BITS | OP_STORE_IMMEDIATE, 4 },
};

/* Instruction i has label i, and the functions' entries have the labels after those. */
struct translator {
    struct jit_emitter out;
    const struct jit_input *input;
    struct jit_outline outline;
    const struct jit_subprogram *function;
    int32_t frame; /* from rsp up to BPF's r10 */
};

/* In all that follows, a width is WITH_64_BITS, or 0 for 32 bits. */
static unsigned width_of(const struct bpf_insn *insn)
{
    unsigned class = BPF_CLASS(insn->code);
    return class == BPF_ALU64 || class == BPF_JMP ? WITH_64_BITS : 0;
}

static bool has_source(const struct bpf_insn *insn)
{
    return BPF_SRC(insn->code) == BPF_X;
}

static void move(struct jit_emitter *out, unsigned width, unsigned to, unsigned from)
{
    if (to != from || !width)
        jit_direct(out, width | OP_STORE, from, to);
}

static unsigned group_opcode(unsigned selector)
{
    return selector << 3 | 1;
}

static void combine_immediate(struct jit_emitter *out, unsigned width, unsigned selector,
                              unsigned reg, int32_t value)
{
    jit_direct(out, width | (fits_byte(value) ? OP_GROUP_SMALL : OP_GROUP_IMMEDIATE), selector,
               reg);
    jit_number(out, value, fits_byte(value) ? 1 : 4);
}

static void shift_immediate(struct jit_emitter *out, unsigned width, unsigned selector,
                            unsigned reg, int32_t count)
{
    jit_direct(out, width | OP_SHIFT, selector, reg);
    jit_number(out, count, 1);
}

static void set_address(struct jit_emitter *out, unsigned reg, uint64_t address)
{
    jit_compact(out, WITH_64_BITS | OP_SET, reg);
    jit_number(out, (int64_t)address, WORD);
}

/* May change the flags. */
static void set(struct jit_emitter *out, unsigned reg, int64_t value)
{
    if (!value) {
        jit_direct(out, group_opcode(GROUP_XOR), reg, reg);
    } else if (value == (uint32_t)value) {
        jit_compact(out, OP_SET, reg);
        jit_number(out, value, 4);
    } else if (value == (int32_t)value) {
        jit_direct(out, WITH_64_BITS | OP_STORE_IMMEDIATE, 0, reg);
        jit_number(out, value, 4);
    } else {
        set_address(out, reg, (uint64_t)value);
    }
}

static int64_t immediate_of(const struct bpf_insn *insn)
{
    return width_of(insn) ? (int64_t)insn->imm : (int64_t)(uint32_t)insn->imm;
}

static int32_t offset_from_home(const struct translator *t, unsigned base, int32_t offset)
{
    return base == BPF_REG_10 ? t->frame + offset : offset;
}

static void address(struct translator *t, unsigned opcode, unsigned reg, unsigned base,
                    int32_t offset)
{
    jit_indirect(&t->out, opcode, reg, homes[base], offset_from_home(t, base, offset));
}

/* Where to read a BPF register. r10 is first computed into `room`. */
static unsigned readable(struct translator *t, unsigned reg, unsigned room)
{
    if (reg != BPF_REG_10)
        return homes[reg];
    address(t, WITH_64_BITS | OP_LEA, room, reg, 0);
    return room;
}

static void translate_move(struct translator *t, const struct bpf_insn *insn)
{
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    if (!has_source(insn)) {
        set(&t->out, to, immediate_of(insn));
        return;
    }
    unsigned from = readable(t, insn->src_reg, to);
    if (!insn->off)
        move(&t->out, width, to, from);
    else if (insn->off == 8)
        jit_direct(&t->out, width | WITH_BYTE_REGISTER | OP_MOVSX_8, to, from);
    else
        jit_direct(&t->out, width | (insn->off == 16 ? OP_MOVSX_16 : OP_MOVSXD), to, from);
}

/* x86 masks the count as BPF does, but wants it in cl. */
static void translate_shift(struct translator *t, const struct bpf_insn *insn)
{
    struct jit_emitter *out = &t->out;
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    unsigned selector = selectors[ROW(insn->code)];
    if (!has_source(insn)) {
        shift_immediate(out, width, selector, to, insn->imm);
    } else if (homes[insn->src_reg] == RCX) {
        jit_direct(out, width | OP_SHIFT_BY_CL, selector, to);
    } else {
        move(out, WITH_64_BITS, SPARE, RCX);
        move(out, WITH_64_BITS, RCX, readable(t, insn->src_reg, RCX));
        jit_direct(out, width | OP_SHIFT_BY_CL, selector, to == RCX ? SPARE : to);
        move(out, WITH_64_BITS, RCX, SPARE);
    }
}

/* The divisor must be one that cannot trap. */
static void divide_by_spare(struct jit_emitter *out, const struct bpf_insn *insn)
{
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    if (to != RAX)
        move(out, WITH_64_BITS, SAVED_RAX, RAX);
    if (to != RDX)
        jit_compact(out, OP_PUSH, RDX);
    move(out, WITH_64_BITS, RAX, to);
    if (insn->off)
        jit_compact(out, width | OP_EXTEND_RAX, 0);
    else
        set(out, RDX, 0);
    jit_direct(out, width | OP_UNARY, insn->off ? UNARY_IDIV : UNARY_DIV, SPARE);
    move(out, WITH_64_BITS, to, BPF_OP(insn->code) == BPF_DIV ? RAX : RDX);
    if (to != RDX)
        jit_compact(out, OP_POP, RDX);
    if (to != RAX)
        move(out, WITH_64_BITS, RAX, SAVED_RAX);
}

/* In BPF, x / 0 is 0 and x % 0 is x, and the lowest number divided by -1 is itself. */
static void divide_by_any(struct jit_emitter *out, const struct bpf_insn *insn)
{
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    bool is_quotient = BPF_OP(insn->code) == BPF_DIV;
    size_t not_zero = jit_new_label(out), done = jit_new_label(out);
    jit_direct(out, width | OP_TEST, SPARE, SPARE);
    jit_jump(out, IF_NOT_EQUAL, not_zero);
    if (is_quotient)
        set(out, to, 0);
    else
        move(out, width, to, to);
    jit_jump(out, ALWAYS, done);
    jit_label(out, not_zero);
    if (insn->off) {
        size_t ordinary = jit_new_label(out);
        combine_immediate(out, width, GROUP_CMP, SPARE, -1);
        jit_jump(out, IF_NOT_EQUAL, ordinary);
        if (is_quotient)
            jit_direct(out, width | OP_UNARY, UNARY_NEG, to);
        else
            set(out, to, 0);
        jit_jump(out, ALWAYS, done);
        jit_label(out, ordinary);
    }
    divide_by_spare(out, insn);
    jit_label(out, done);
}

static void translate_division(struct translator *t, const struct bpf_insn *insn)
{
    struct jit_emitter *out = &t->out;
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    if (has_source(insn)) {
        move(out, WITH_64_BITS, SPARE, readable(t, insn->src_reg, SPARE));
        divide_by_any(out, insn);
    } else if (insn->off || insn->imm <= 0 || insn->imm & (insn->imm - 1)) {
        set(out, SPARE, immediate_of(insn));
        (insn->imm == 0 || insn->imm == -1 ? divide_by_any : divide_by_spare)(out, insn);
    } else if (BPF_OP(insn->code) == BPF_DIV) {
        shift_immediate(out, width, SHIFT_RIGHT, to, __builtin_ctz((unsigned)insn->imm));
    } else {
        combine_immediate(out, 0, GROUP_AND, to, insn->imm - 1);
    }
}

static void translate_byte_order(struct jit_emitter *out, const struct bpf_insn *insn)
{
    unsigned to = homes[insn->dst_reg];
    unsigned width = insn->imm == 64 ? WITH_64_BITS : 0;
    bool swaps = insn->code != (BPF_ALU | BPF_END | BPF_TO_LE);
    if (insn->imm == 16) {
        if (swaps)
            shift_immediate(out, WITH_16_BITS, SHIFT_ROTATE, to, 8);
        jit_direct(out, OP_MOVZX_16, to, to);
    } else if (swaps) {
        jit_compact(out, width | OP_BSWAP, to);
    } else {
        move(out, width, to, to);
    }
}

static void translate_arithmetic(struct translator *t, const struct bpf_insn *insn)
{
    struct jit_emitter *out = &t->out;
    unsigned width = width_of(insn), to = homes[insn->dst_reg];
    unsigned selector = selectors[ROW(insn->code)];
    switch (BPF_OP(insn->code)) {
    case BPF_MOV:
        translate_move(t, insn);
        break;
    case BPF_LSH:
    case BPF_RSH:
    case BPF_ARSH:
        translate_shift(t, insn);
        break;
    case BPF_DIV:
    case BPF_MOD:
        translate_division(t, insn);
        break;
    case BPF_END:
        translate_byte_order(out, insn);
        break;
    case BPF_NEG:
        jit_direct(out, width | OP_UNARY, UNARY_NEG, to);
        break;
    case BPF_MUL:
        if (has_source(insn)) {
            jit_direct(out, width | OP_IMUL, to, readable(t, insn->src_reg, SPARE));
        } else {
            jit_direct(out, width | OP_IMUL_IMMEDIATE, to, to);
            jit_number(out, insn->imm, 4);
        }
        break;
    default:
        if (has_source(insn))
            jit_direct(out, width | group_opcode(selector), readable(t, insn->src_reg, SPARE), to);
        else
            combine_immediate(out, width, selector, to, insn->imm);
    }
}

/* BPF needs two instructions for an address, and for extending the low half of a register. */
static bool translate_pair(struct translator *t, size_t at)
{
    const struct bpf_insn *first = &t->outline.code[at], *second = first + 1;
    if (at + 1 == t->function->end || t->outline.is_target[at + 1] ||
        first->dst_reg != second->dst_reg)
        return false;
    unsigned to = homes[first->dst_reg];
    if (first->code == (BPF_ALU64 | BPF_MOV | BPF_X) && !first->off &&
        second->code == (BPF_ALU64 | BPF_ADD) && second->imm <= INT32_MAX - t->frame) {
        address(t, WITH_64_BITS | OP_LEA, to, first->src_reg, second->imm);
        return true;
    }
    if (first->code != (BPF_ALU64 | BPF_LSH) || first->imm != 32 || second->imm != 32)
        return false;
    if (second->code == (BPF_ALU64 | BPF_RSH))
        move(&t->out, 0, to, to);
    else if (second->code == (BPF_ALU64 | BPF_ARSH))
        jit_direct(&t->out, WITH_64_BITS | OP_MOVSXD, to, to);
    else
        return false;
    return true;
}

static size_t entry_label(const struct translator *t, size_t start)
{
    return t->outline.length + t->outline.subprogram_at[start];
}

static void translate_wide(struct translator *t, size_t at)
{
    const struct bpf_insn *insn = &t->outline.code[at];
    unsigned to = homes[insn->dst_reg];
    uint64_t low = (uint32_t)insn[0].imm, high = (uint32_t)insn[1].imm;
    if (!insn->src_reg)
        set(&t->out, to, (int64_t)(high << 32 | low));
    else if (insn->src_reg == BPF_PSEUDO_FUNC)
        jit_address_of(&t->out, to, entry_label(t, jit_target(t->outline.code, at)));
    else if (insn->src_reg == BPF_PSEUDO_MAP_IDX_VALUE)
        set_address(&t->out, to, t->input->maps[low].values + high);
    else if (low == JIT_CONTEXT_MAP)
        move(&t->out, WITH_64_BITS, to, CONTEXT);
    else
        set_address(&t->out, to, t->input->maps[low].handle);
}

/* x86 has no and, or or xor that gives the old value, so this retries a cmpxchg. */
static void fetch_and_combine(struct translator *t, const struct bpf_insn *insn, unsigned width)
{
    struct jit_emitter *out = &t->out;
    unsigned base = insn->dst_reg == BPF_REG_0 ? SAVED_RAX : homes[insn->dst_reg];
    unsigned operand = insn->src_reg == BPF_REG_0 ? SAVED_RAX : homes[insn->src_reg];
    int32_t offset = offset_from_home(t, insn->dst_reg, insn->off);
    size_t retry = jit_new_label(out);
    move(out, WITH_64_BITS, SAVED_RAX, RAX);
    jit_indirect(out, width | OP_LOAD, RAX, base, offset);
    jit_label(out, retry);
    move(out, WITH_64_BITS, SPARE, RAX);
    jit_direct(out, width | group_opcode(selectors[ROW(insn->imm)]), operand, SPARE);
    jit_indirect(out, WITH_LOCK | width | OP_CMPXCHG, SPARE, base, offset);
    jit_jump(out, IF_NOT_EQUAL, retry);
    if (insn->src_reg != BPF_REG_0) {
        move(out, WITH_64_BITS, operand, RAX);
        move(out, WITH_64_BITS, RAX, SAVED_RAX);
    }
}

static void translate_atomic(struct translator *t, const struct bpf_insn *insn)
{
    unsigned width = BPF_SIZE(insn->code) == BPF_DW ? WITH_64_BITS : 0;
    unsigned opcode = group_opcode(selectors[ROW(insn->imm)]);
    if (insn->imm == BPF_XCHG && t->input->is_alone) {
        /* xchg locks whether it is asked to or not. */
        address(t, width | OP_LOAD, SPARE, insn->dst_reg, insn->off);
        address(t, width | OP_STORE, homes[insn->src_reg], insn->dst_reg, insn->off);
        move(&t->out, WITH_64_BITS, homes[insn->src_reg], SPARE);
        return;
    }
    if (insn->imm == BPF_XCHG) {
        opcode = OP_XCHG;
    } else if (insn->imm == BPF_CMPXCHG) {
        opcode = OP_CMPXCHG;
    } else if (insn->imm == (BPF_ADD | BPF_FETCH)) {
        opcode = OP_XADD;
    } else if (insn->imm & BPF_FETCH) {
        fetch_and_combine(t, insn, width);
        return;
    }
    address(t, (t->input->is_alone ? 0 : WITH_LOCK) | width | opcode,
            readable(t, insn->src_reg, SPARE), insn->dst_reg, insn->off);
    /* A cmpxchg that succeeds does not write eax, and so leaves the high half. */
    if (insn->imm == BPF_CMPXCHG)
        move(&t->out, width, RAX, RAX);
}

static void translate_access(struct translator *t, const struct bpf_insn *insn)
{
    const struct access *access = &accesses[SIZE_ROW(insn->code)];
    if (BPF_CLASS(insn->code) == BPF_LDX) {
        bool is_signed = BPF_MODE(insn->code) == JIT_SIGNED_LOAD;
        address(t, is_signed ? WITH_64_BITS | access->signed_load : access->load,
                homes[insn->dst_reg], insn->src_reg, insn->off);
    } else if (BPF_CLASS(insn->code) == BPF_ST) {
        address(t, access->store_immediate, 0, insn->dst_reg, insn->off);
        jit_number(&t->out, insn->imm, access->immediate_size);
    } else if (BPF_MODE(insn->code) == BPF_MEM) {
        address(t, access->store, readable(t, insn->src_reg, SPARE), insn->dst_reg, insn->off);
    } else {
        translate_atomic(t, insn);
    }
}

static void compare(struct translator *t, const struct bpf_insn *insn)
{
    struct jit_emitter *out = &t->out;
    unsigned width = width_of(insn), left = readable(t, insn->dst_reg, SAVED_RAX);
    bool tests_bits = BPF_OP(insn->code) == BPF_JSET;
    if (has_source(insn)) {
        jit_direct(out, width | (tests_bits ? OP_TEST : group_opcode(GROUP_CMP)),
                   readable(t, insn->src_reg, SPARE), left);
    } else if (tests_bits) {
        jit_direct(out, width | OP_UNARY, UNARY_TEST, left);
        jit_number(out, insn->imm, 4);
    } else if (insn->imm) {
        combine_immediate(out, width, GROUP_CMP, left, insn->imm);
    } else {
        jit_direct(out, width | OP_TEST, left, left);
    }
}

static void enter(struct translator *t)
{
    const struct jit_subprogram *function = t->function;
    unsigned words = 1 + (unsigned)function->has_may_goto + (unsigned)function->calls_helper;
    jit_label(&t->out, entry_label(t, function->start));
    for (unsigned reg = BPF_REG_6; reg <= BPF_REG_9; reg++) {
        if (function->written >> reg & 1) {
            jit_compact(&t->out, OP_PUSH, homes[reg]);
            words++;
        }
    }
    if (function->has_may_goto) {
        jit_number(&t->out, OP_PUSH_IMMEDIATE, 1);
        jit_number(&t->out, MAY_GOTO_BUDGET, 4);
    }
    if (function->calls_helper)
        jit_compact(&t->out, OP_PUSH, CONTEXT);
    t->frame = (int32_t)function->depth;
    if ((function->calls_helper || function->calls_subprogram) &&
        (words + function->depth / WORD) % 2)
        t->frame += WORD;
    if (t->frame)
        combine_immediate(&t->out, WITH_64_BITS, GROUP_SUB, RSP, t->frame);
}

static void leave(struct translator *t)
{
    const struct jit_subprogram *function = t->function;
    int32_t size = t->frame + WORD * (function->has_may_goto + function->calls_helper);
    if (size)
        combine_immediate(&t->out, WITH_64_BITS, GROUP_ADD, RSP, size);
    for (unsigned reg = BPF_REG_9; reg >= BPF_REG_6; reg--)
        if (function->written >> reg & 1)
            jit_compact(&t->out, OP_POP, homes[reg]);
    jit_number(&t->out, OP_RET, 1);
}

static void call_helper(struct translator *t, int32_t number)
{
    set_address(&t->out, RAX, t->input->helpers[number]);
    jit_direct(&t->out, OP_INDIRECT, INDIRECT_CALL, RAX);
    address(t, WITH_64_BITS | OP_LOAD, CONTEXT, BPF_REG_10, 0);
}

static void translate_control(struct translator *t, size_t at)
{
    const struct bpf_insn *insn = &t->outline.code[at];
    size_t target = jit_target(t->outline.code, at);
    switch (BPF_OP(insn->code)) {
    case BPF_EXIT:
        leave(t);
        break;
    case BPF_CALL:
        if (insn->src_reg == BPF_PSEUDO_CALL)
            jit_call(&t->out, entry_label(t, target));
        else
            call_helper(t, insn->imm);
        break;
    case BPF_JA:
        if (target != at + 1)
            jit_jump(&t->out, ALWAYS, target);
        break;
    case JIT_MAY_GOTO:
        address(t, WITH_64_BITS | OP_GROUP_SMALL, GROUP_SUB, BPF_REG_10,
                WORD * t->function->calls_helper);
        jit_number(&t->out, 1, 1);
        jit_jump(&t->out, IF_LESS, target);
        break;
    default:
        compare(t, insn);
        jit_jump(&t->out, conditions[ROW(insn->code)], target);
    }
}

/* Gives the number of BPF instructions that it took. */
static size_t translate(struct translator *t, size_t at)
{
    const struct bpf_insn *insn = &t->outline.code[at];
    jit_label(&t->out, at);
    switch (BPF_CLASS(insn->code)) {
    case BPF_LD:
        translate_wide(t, at);
        return 2;
    case BPF_ALU:
    case BPF_ALU64:
        if (translate_pair(t, at))
            return 2;
        translate_arithmetic(t, insn);
        return 1;
    case BPF_JMP:
    case BPF_JMP32:
        translate_control(t, at);
        return 1;
    default:
        translate_access(t, insn);
        return 1;
    }
}

bool jit_compile(struct arena *arena, const struct jit_input *input, struct jit_code *code,
                 struct error *err)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct translator t = { .out.arena = &scratch, .input = input };
    if (!jit_outline(&scratch, input, &t.outline, err))
        return false;
    jit_find_depths(&scratch, &t.outline);
    for (size_t i = 0; i < input->length + t.outline.subprograms.count; i++)
        jit_new_label(&t.out);
    VEC_EACH (function, &t.outline.subprograms) {
        t.function = function;
        enter(&t);
        for (size_t at = function->start; at < function->end;)
            at += translate(&t, at);
    }
    *code = jit_finish(&t.out, arena);
    return true;
}
