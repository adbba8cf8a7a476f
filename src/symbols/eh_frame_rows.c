/* Runs DWARF's call frame instructions, and reduces each state that they reach to a rule. */
#include <dwarf.h>

#include "symbols/eh_frame.h"
#include "symbols/leb128.h"

#define WORD 8
#define MAX_REMEMBERED 16
#define OPERAND_MASK 0x3f
#define BELOW_CFA(words) ((uint64_t)(-WORD * (words)))

/* The ABI's numbers. */
enum {
    COLUMN_RBX = 3,
    COLUMN_RBP = 6,
    COLUMN_RSP = 7,
    COLUMN_RETURN = 16,
};

static const uint8_t register_of_column[COLUMN_RETURN] = {
    UNWIND_RAX, UNWIND_RDX, UNWIND_RCX, UNWIND_RBX, UNWIND_RSI, UNWIND_RDI, UNWIND_RBP, UNWIND_RSP,
    UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11, UNWIND_R12, UNWIND_R13, UNWIND_R14, UNWIND_R15,
};

enum whereabouts {
    UNCHANGED,
    UNDEFINED,
    AT_OFFSET, /* from the CFA */
    IN_REGISTER,
    AT_RBP,
    ELSEWHERE,
};

struct saved {
    enum whereabouts where;
    uint64_t number;
};

struct frame_state {
    uint64_t cfa_column, cfa_offset;
    struct unwind_rule computed; /* stands for those two, unless it is RULE_NONE */
    struct saved rbx, rbp, rsp, return_address;
};

struct machine {
    const struct frame_description *description;
    struct arena *arena;
    unwind_rows *rows;
    uint64_t address;
    struct frame_state now, initial;
    struct frame_state *remembered;
    size_t remembered_count;
};

static const struct unwind_rule lost = { .kind = RULE_LOST };

static bool fits(uint64_t value, unsigned bits)
{
    return (value + (UINT64_C(1) << (bits - 1))) >> bits == 0;
}

static bool accept(struct reader *code, const uint8_t *bytes, size_t size)
{
    return code->left >= size && !memcmp(code->at, bytes, size) && read_bytes(code, size);
}
#define ACCEPT(code, ...) \
    accept(code, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

/* A register plus a constant, which is added to *offset. */
static bool accept_register(struct reader *code, unsigned *number, uint64_t *offset)
{
    if (!code->left || code->at[0] < DW_OP_breg0 || code->at[0] >= DW_OP_breg0 + COLUMN_RETURN)
        return false;
    *number = register_of_column[read_le(code, 1) - DW_OP_breg0];
    *offset += read_sleb(code);
    return true;
}

/* Knows the expressions that linkers write for a PLT, gcc to realign a stack, and OpenSSL. */
static struct unwind_rule match_expression(struct reader code)
{
    unsigned base, other = 0;
    uint64_t inner = 0, index_offset = 0;
    if (!accept_register(&code, &base, &inner) || !fits(inner, 16))
        return lost;
    struct unwind_rule rule = { .offset = (int32_t)inner, RULE_OFFSET, base & 15 };
    if (ACCEPT(&code, DW_OP_breg0 + COLUMN_RETURN, 0, DW_OP_lit15, DW_OP_and)) {
        uint64_t threshold = read_le(&code, 1) - DW_OP_lit0;
        if (threshold > 15 || !ACCEPT(&code, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus))
            return lost;
        rule.kind = RULE_PLT;
        rule.other = threshold & 15;
    } else if (code.left) {
        bool is_indexed = accept_register(&code, &other, &index_offset);
        if (is_indexed && (index_offset || !ACCEPT(&code, DW_OP_lit8, DW_OP_mul, DW_OP_plus)))
            return lost;
        if (!ACCEPT(&code, DW_OP_deref))
            return lost;
        uint64_t outer = ACCEPT(&code, DW_OP_plus_uconst) ? read_uleb(&code) : 0;
        rule.kind = is_indexed ? RULE_INDEXED : RULE_STORED;
        rule.other = other & 15;
        rule.outer = (int16_t)outer;
        code.truncated |= !fits(outer, 16);
    }
    return code.left || code.truncated ? lost : rule;
}

static uint8_t slot_of(struct saved saved)
{
    if (saved.where == UNCHANGED)
        return SLOT_UNCHANGED;
    if (saved.where == AT_RBP)
        return SLOT_AT_RBP;
    uint64_t words = -saved.number / WORD;
    bool is_near = saved.where == AT_OFFSET && saved.number % WORD == 0 && words < SLOT_AT_RBP;
    return is_near && words ? (uint8_t)words : SLOT_LOST;
}

static struct unwind_rule reduce(const struct frame_state *state)
{
    struct saved caller = state->return_address;
    if (caller.where == UNDEFINED)
        return (struct unwind_rule){ .kind = RULE_OUTERMOST };
    struct unwind_rule rule = state->computed;
    if (rule.kind == RULE_NONE) {
        if (state->cfa_column >= COLUMN_RETURN || !fits(state->cfa_offset, 32))
            return lost;
        rule = (struct unwind_rule){ .offset = (int32_t)state->cfa_offset,
                                     RULE_OFFSET,
                                     register_of_column[state->cfa_column] & 15U };
    }
    if (rule.kind == RULE_LOST || state->rsp.where != UNCHANGED)
        return lost;
    if (rule.kind == RULE_OFFSET && caller.where == IN_REGISTER && caller.number < COLUMN_RETURN) {
        rule.kind = RULE_LINK;
        rule.other = register_of_column[caller.number] & 15U;
    } else if (caller.where != AT_OFFSET || caller.number != BELOW_CFA(1)) {
        return lost;
    }
    rule.rbp_slot = slot_of(state->rbp);
    rule.rbx_slot = slot_of(state->rbx);
    return rule;
}

static void emit(struct machine *machine, struct unwind_rule rule)
{
    if (machine->address < machine->description->end)
        VEC_PUSH(machine->arena, machine->rows, (struct unwind_row){ machine->address, rule });
}

static void advance(struct machine *machine, uint64_t units)
{
    uint64_t distance = units * machine->description->family->code_unit;
    if (distance)
        emit(machine, reduce(&machine->now));
    machine->address += MIN(distance, machine->description->end - machine->address);
}

/* NULL for a register that no rule needs. */
static struct saved *saved_in(struct frame_state *state, uint64_t column)
{
    return column == COLUMN_RBX      ? &state->rbx
           : column == COLUMN_RBP    ? &state->rbp
           : column == COLUMN_RSP    ? &state->rsp
           : column == COLUMN_RETURN ? &state->return_address
                                     : NULL;
}

static void save(struct machine *machine, uint64_t column, enum whereabouts where, uint64_t number)
{
    struct saved *saved = saved_in(&machine->now, column);
    if (saved)
        *saved = (struct saved){ where, number };
}

static void restore(struct machine *machine, uint64_t column)
{
    const struct saved *initial = saved_in(&machine->initial, column);
    if (initial)
        save(machine, column, initial->where, initial->number);
}

/* The instructions that begin with a register's column. False for any other. */
static bool run_on_column(struct machine *machine, uint8_t opcode, struct reader *code)
{
    uint64_t column = read_uleb(code), unit = (uint64_t)machine->description->family->data_unit;
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        save(machine, column, AT_OFFSET,
             read_leb128(code, opcode == DW_CFA_offset_extended_sf) * unit);
        return true;
    case DW_CFA_GNU_negative_offset_extended:
        save(machine, column, AT_OFFSET, -read_uleb(code) * unit);
        return true;
    case DW_CFA_restore_extended:
        restore(machine, column);
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        save(machine, column, opcode == DW_CFA_undefined ? UNDEFINED : UNCHANGED, 0);
        return true;
    case DW_CFA_register:
        save(machine, column, IN_REGISTER, read_uleb(code));
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        save(machine, column, ELSEWHERE, read_uleb(code));
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression: {
        struct reader block = read_block(code);
        bool is_at_rbp = opcode == DW_CFA_expression &&
                         ACCEPT(&block, DW_OP_breg0 + COLUMN_RBP, 0) && !block.left;
        save(machine, column, is_at_rbp ? AT_RBP : ELSEWHERE, 0);
        return true;
    }
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        machine->now.cfa_offset =
            opcode == DW_CFA_def_cfa ? read_uleb(code) : read_sleb(code) * unit;
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_register:
        machine->now.cfa_column = column;
        machine->now.computed = (struct unwind_rule){ .kind = RULE_NONE };
        return true;
    default:
        return false;
    }
}

static bool run_one(struct machine *machine, struct reader *code)
{
    uint8_t opcode = (uint8_t)read_le(code, 1), operand = opcode & OPERAND_MASK;
    uint64_t unit = (uint64_t)machine->description->family->data_unit;
    switch (opcode > OPERAND_MASK ? opcode - operand : opcode) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        advance(machine, operand);
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(machine, read_le(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        return true;
    case DW_CFA_offset:
        save(machine, operand, AT_OFFSET, read_uleb(code) * unit);
        return true;
    case DW_CFA_restore:
        restore(machine, operand);
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->remembered_count++] = machine->now;
        return true;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            return false;
        machine->now = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_def_cfa_offset:
        machine->now.cfa_offset = read_uleb(code);
        return true;
    case DW_CFA_def_cfa_offset_sf:
        machine->now.cfa_offset = read_sleb(code) * unit;
        return true;
    case DW_CFA_def_cfa_expression:
        machine->now.computed = match_expression(read_block(code));
        return true;
    case DW_CFA_GNU_args_size:
        read_uleb(code);
        return true;
    default:
        return run_on_column(machine, opcode, code);
    }
}

static bool run(struct machine *machine, struct reader code)
{
    while (code.left)
        if (!run_one(machine, &code) || code.truncated)
            return false;
    return true;
}

bool eh_frame_rows(const struct frame_description *description, struct arena *arena,
                   unwind_rows *rows)
{
    struct frame_state remembered[MAX_REMEMBERED];
    struct machine machine = { description, arena, rows, description->start,
                               .remembered = remembered };
    if (description->family->is_signal_frame) {
        emit(&machine, (struct unwind_rule){ .kind = RULE_SIGNAL });
        return true;
    }
    bool is_sound = run(&machine, description->family->instructions);
    machine.initial = machine.now;
    is_sound =
        is_sound && run(&machine, (struct reader){ description->instructions, description->size });
    emit(&machine, is_sound ? reduce(&machine.now) : lost);
    return is_sound;
}
