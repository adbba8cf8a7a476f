#include "codegen/ir/ir.h"

#include <string.h>

struct ir_value ir_new_register(struct ir_function *function)
{
    return (struct ir_value){ IR_REGISTER, ++function->last_register };
}

ir_label ir_new_label(struct ir_function *function)
{
    return ++function->last_label;
}

void ir_append(struct ir_function *function, struct ir_instruction instruction)
{
    if (instruction.operand_count)
        instruction.operands = arena_copy(function->arena, instruction.operands,
                                          instruction.operand_count * sizeof(struct ir_value));
    VEC_PUSH(function->arena, &function->code, instruction);
}

struct ir_value ir_produce(struct ir_function *function, struct ir_instruction instruction)
{
    struct ir_value result = ir_new_register(function);
    instruction.result = (uint32_t)result.number;
    ir_append(function, instruction);
    return result;
}

static uint64_t fold(enum ir_op op, uint64_t a, uint64_t b)
{
    switch (op) {
    case IR_ADD:
        return a + b;
    case IR_SUBTRACT:
        return a - b;
    case IR_MULTIPLY:
        return a * b;
    case IR_DIVIDE:
        return b ? a / b : 0;
    case IR_REMAINDER:
        return b ? a % b : a;
    case IR_AND:
        return a & b;
    case IR_OR:
        return a | b;
    case IR_XOR:
        return a ^ b;
    case IR_SHIFT_LEFT:
        return a << (b & 63);
    case IR_SHIFT_RIGHT:
        return a >> (b & 63);
    case IR_SHIFT_RIGHT_SIGNED:
        return (uint64_t)((int64_t)a >> (b & 63));
    default:
        return MIN(a, b);
    }
}

static bool leaves_unchanged(enum ir_op op, int64_t b)
{
    if (op == IR_MULTIPLY || op == IR_DIVIDE)
        return b == 1;
    if (op == IR_AND || op == IR_CLAMP)
        return b == -1;
    return op != IR_REMAINDER && b == 0;
}

struct ir_value ir_binary(struct ir_function *function, enum ir_op op, struct ir_value a,
                          struct ir_value b)
{
    bool commutes =
        op == IR_ADD || op == IR_MULTIPLY || op == IR_AND || op == IR_OR || op == IR_XOR;
    if (commutes && a.kind == IR_CONSTANT && b.kind != IR_CONSTANT)
        return ir_binary(function, op, b, a);
    if (b.kind != IR_CONSTANT)
        return IR_PRODUCE(function, op, IR_OPERANDS(a, b));

    uint64_t number = (uint64_t)b.number;
    if (a.kind == IR_CONSTANT || (number == 0 && (op == IR_DIVIDE || op == IR_AND)))
        return ir_unsigned(fold(op, (uint64_t)a.number, number));
    if (leaves_unchanged(op, b.number) || (number == 0 && op == IR_REMAINDER))
        return a;
    if (number && (number & (number - 1)) == 0) {
        if (op == IR_MULTIPLY || op == IR_DIVIDE)
            return ir_immediate(function, op == IR_MULTIPLY ? IR_SHIFT_LEFT : IR_SHIFT_RIGHT, a,
                                __builtin_ctzll(number));
        if (op == IR_REMAINDER)
            return ir_binary(function, IR_AND, a, ir_unsigned(number - 1));
    }
    return IR_PRODUCE(function, op, IR_OPERANDS(a, b));
}

struct ir_value ir_immediate(struct ir_function *function, enum ir_op op, struct ir_value a,
                             int64_t b)
{
    return ir_binary(function, op, a, ir_constant(b));
}

struct ir_value ir_extend(struct ir_function *function, struct ir_value value, unsigned bits,
                          bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return value;
    if (is_signed) {
        value = ir_immediate(function, IR_SHIFT_LEFT, value, 64 - bits);
        return ir_immediate(function, IR_SHIFT_RIGHT_SIGNED, value, 64 - bits);
    }
    if (bits == 32 && value.kind != IR_CONSTANT)
        return IR_PRODUCE(function, IR_LOW_HALF, IR_OPERANDS(value));
    return ir_binary(function, IR_AND, value, ir_unsigned((UINT64_C(1) << bits) - 1));
}

static bool holds(int64_t a, enum ir_condition condition, int64_t b)
{
    const bool outcomes[] = {
        [IR_EQUAL / 2] = (a == b),
        [IR_BELOW / 2] = ((uint64_t)a < (uint64_t)b),
        [IR_ABOVE / 2] = ((uint64_t)a > (uint64_t)b),
        [IR_LESS / 2] = (a < b),
        [IR_GREATER / 2] = (a > b),
    };
    return outcomes[condition / 2] != (condition & 1);
}

void ir_branch(struct ir_function *function, struct ir_value a, enum ir_condition condition,
               struct ir_value b, ir_label target)
{
    if (a.kind != IR_CONSTANT || b.kind != IR_CONSTANT)
        IR_APPEND(function, IR_BRANCH, .detail = condition, .label = target, IR_OPERANDS(a, b));
    else if (holds(a.number, condition, b.number))
        ir_jump(function, target);
}

struct ir_value ir_get(struct ir_function *function, enum ir_op op, uint32_t detail)
{
    return IR_PRODUCE(function, op, .detail = detail);
}

struct ir_value ir_load(struct ir_function *function, struct ir_value pointer, int64_t offset,
                        uint32_t size)
{
    return IR_PRODUCE(function, IR_LOAD, .detail = size, .offset = (int32_t)offset,
                      IR_OPERANDS(pointer));
}

void ir_store(struct ir_function *function, struct ir_value pointer, int64_t offset, uint32_t size,
              struct ir_value value)
{
    IR_APPEND(function, IR_STORE, .detail = size, .offset = (int32_t)offset,
              IR_OPERANDS(pointer, value));
}

void ir_atomic_add(struct ir_function *function, struct ir_value pointer, int64_t offset,
                   uint32_t size, struct ir_value value)
{
    IR_APPEND(function, IR_ATOMIC_ADD, .detail = size, .offset = (int32_t)offset,
              IR_OPERANDS(pointer, value));
}

void ir_move(struct ir_function *function, struct ir_value to, struct ir_value from)
{
    IR_APPEND(function, IR_MOVE, .result = (uint32_t)to.number, IR_OPERANDS(from));
}

void ir_jump(struct ir_function *function, ir_label target)
{
    IR_APPEND(function, IR_JUMP, .label = target);
}

void ir_jump_if_zero(struct ir_function *function, struct ir_value value, ir_label target)
{
    ir_branch(function, value, IR_EQUAL, ir_constant(0), target);
}

void ir_jump_unless_zero(struct ir_function *function, struct ir_value value, ir_label target)
{
    ir_branch(function, value, IR_NOT_EQUAL, ir_constant(0), target);
}

void ir_bind(struct ir_function *function, ir_label label)
{
    IR_APPEND(function, IR_LABEL, .label = label);
}

void ir_move_back(struct ir_function *function, size_t from, size_t to)
{
    struct ir_instruction *code = function->code.items;
    size_t moved = function->code.count - from;
    AUTO_FREE struct ir_instruction *saved = must_calloc(moved, sizeof(*code));
    memcpy(saved, code + from, moved * sizeof(*code));
    memmove(code + to + moved, code + to, (from - to) * sizeof(*code));
    memcpy(code + to, saved, moved * sizeof(*code));
}
