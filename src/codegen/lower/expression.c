/* Arithmetic, conditions and the flow of control. A scalar is kept extended as its type demands. */
#include "codegen/lower/lower.h"

static unsigned bits_of(const struct type *type)
{
    return (unsigned)type->size * 8;
}

static struct ir_value wrap(struct lower *l, struct ir_value value, const struct type *type)
{
    return ir_extend(l->ir, value, bits_of(type), type->is_signed);
}

static struct value scalar(struct ir_value value)
{
    return (struct value){ .scalar = value };
}

/* Older kernels divide only without sign, so the signs are taken off and put back. */
static struct ir_value divide(struct lower *l, const struct expr *expr, struct ir_value a,
                              struct ir_value b)
{
    enum ir_op op = expr->op == OP_DIVIDE ? IR_DIVIDE : IR_REMAINDER;
    fault_unless(l, expr->where, b, IR_NOT_EQUAL, ir_constant(0), FAULT_DIVIDE_BY_ZERO,
                 ir_constant(0));
    if (!expr->type->is_signed)
        return ir_binary(l->ir, op, a, b);
    struct ir_value a_sign = sign_of(l, a);
    struct ir_value b_sign = sign_of(l, b);
    a = negate_if(l, a, a_sign);
    struct ir_value result = ir_binary(l->ir, op, a, negate_if(l, b, b_sign));
    if (op == IR_REMAINDER)
        return negate_if(l, result, a_sign);
    return wrap(l, negate_if(l, result, ir_binary(l->ir, IR_XOR, a_sign, b_sign)), expr->type);
}

static void lower_operands(struct lower *l, const struct expr *expr, struct ir_value *a,
                           struct ir_value *b)
{
    struct held first = hold(l, lower_scalar(l, expr->operands[0]));
    *b = lower_scalar(l, expr->operands[1]);
    *a = release(l, first);
}

static struct ir_value lower_arithmetic(struct lower *l, const struct expr *expr)
{
    static const struct {
        enum ir_op op;
        bool may_overflow;
    } operations[] = {
        [OP_ADD] = { IR_ADD, true },
        [OP_SUBTRACT] = { IR_SUBTRACT, true },
        [OP_MULTIPLY] = { IR_MULTIPLY, true },
        [OP_AND] = { IR_AND, false },
        [OP_OR] = { IR_OR, false },
        [OP_XOR] = { IR_XOR, false },
        [OP_SHIFT_LEFT] = { IR_SHIFT_LEFT, true },
        [OP_SHIFT_RIGHT] = { IR_SHIFT_RIGHT, false },
    };
    struct ir_value a;
    struct ir_value b;
    lower_operands(l, expr, &a, &b);
    if (expr->op == OP_DIVIDE || expr->op == OP_REMAINDER)
        return divide(l, expr, a, b);
    enum ir_op op = operations[expr->op].op;
    if (op == IR_SHIFT_LEFT || op == IR_SHIFT_RIGHT)
        b = ir_immediate(l->ir, IR_AND, b, bits_of(expr->type) - 1);
    if (op == IR_SHIFT_RIGHT && expr->type->is_signed)
        op = IR_SHIFT_RIGHT_SIGNED;
    struct ir_value result = ir_binary(l->ir, op, a, b);
    return operations[expr->op].may_overflow ? wrap(l, result, expr->type) : result;
}

static bool is_text(const struct expr *expr)
{
    return expr->type->kind == TYPE_STRING;
}

static bool is_zero(const struct expr *expr)
{
    return expr->kind == EXPR_INTEGER && expr->integer == 0;
}

static void branch_on_comparison(struct lower *l, const struct expr *expr, bool when,
                                 ir_label target)
{
    static const enum ir_condition conditions[][2] = {
        [OP_EQUAL] = { IR_EQUAL, IR_EQUAL },     [OP_NOT_EQUAL] = { IR_NOT_EQUAL, IR_NOT_EQUAL },
        [OP_LESS] = { IR_BELOW, IR_LESS },       [OP_LESS_EQUAL] = { IR_NOT_ABOVE, IR_NOT_GREATER },
        [OP_GREATER] = { IR_ABOVE, IR_GREATER }, [OP_GREATER_EQUAL] = { IR_NOT_BELOW, IR_NOT_LESS },
    };
    const struct expr *left = expr->operands[0];
    if ((expr->op == OP_EQUAL || expr->op == OP_NOT_EQUAL) && is_zero(expr->operands[1])) {
        lower_branch(l, left, when == (expr->op == OP_NOT_EQUAL), target);
        return;
    }
    struct ir_value a;
    struct ir_value b = ir_constant(0);
    if (is_text(left))
        a = lower_text_comparison(l, expr);
    else
        lower_operands(l, expr, &a, &b);
    enum ir_condition condition = conditions[expr->op][is_text(left) || left->type->is_signed];
    ir_branch(l->ir, a, when ? condition : condition ^ 1, b, target);
}

void lower_branch(struct lower *l, const struct expr *expr, bool when, ir_label target)
{
    uint64_t mark = l->temporaries_end;
    if (expr->kind == EXPR_COMPARE) {
        branch_on_comparison(l, expr, when, target);
    } else if (expr->kind == EXPR_LOGICAL_AND || expr->kind == EXPR_LOGICAL_OR) {
        bool decisive = expr->kind == EXPR_LOGICAL_OR;
        ir_label past = ir_new_label(l->ir);
        lower_branch(l, expr->operands[0], decisive, when == decisive ? target : past);
        lower_branch(l, expr->operands[1], when, target);
        ir_bind(l->ir, past);
    } else {
        const struct expr *text = expr->kind == EXPR_CONVERT ? expr->operands[0] : expr;
        struct ir_value value = is_text(text)
                                    ? first_character(l, expr->where, lower_value(l, text))
                                    : lower_scalar(l, expr);
        ir_branch(l->ir, value, when ? IR_NOT_EQUAL : IR_EQUAL, ir_constant(0), target);
    }
    l->temporaries_end = mark;
}

static struct ir_value lower_truth(struct lower *l, const struct expr *expr)
{
    struct ir_value result = ir_new_register(l->ir);
    ir_label is_false = ir_new_label(l->ir);
    ir_label done = ir_new_label(l->ir);
    lower_branch(l, expr, false, is_false);
    ir_move(l->ir, result, ir_constant(1));
    ir_jump(l->ir, done);
    ir_bind(l->ir, is_false);
    ir_move(l->ir, result, ir_constant(0));
    ir_bind(l->ir, done);
    return conceal(l, result);
}

static struct value lower_conversion(struct lower *l, const struct expr *expr)
{
    const struct expr *operand = expr->operands[0];
    const struct type *from = operand->type;
    const struct type *to = expr->type;
    if (to->kind == TYPE_VOID) {
        lower_statement(l, operand);
        return (struct value){ 0 };
    }
    if (is_text(expr))
        return lower_to_text(l, expr);
    if (!type_is_scalar(to) && is_text(operand)) {
        struct location array = temporary(l, to->size);
        zero_bytes(l, array, to->size);
        copy_text(l, expr->where, array, to->size, lower_value(l, operand), false);
        return (struct value){ .at = array };
    }
    if (!type_is_scalar(to))
        return is_zero(operand)
                   ? (struct value){ .at = in_state(l, storage_zeros(&l->unit->storage, to->size)) }
                   : lower_value(l, operand);
    if (is_text(operand))
        return scalar(wrap(l, lower_address(l, operand), to));
    struct ir_value value = lower_scalar(l, operand);
    bool keeps_value = from->is_signed == to->is_signed ? from->size <= to->size
                                                        : !from->is_signed && from->size < to->size;
    return scalar(keeps_value ? value : wrap(l, value, to));
}

static void lower_if(struct lower *l, const struct expr *expr)
{
    bool records = count_nodes(expr, is_recording_action, NULL) > 0;
    ir_label otherwise = ir_new_label(l->ir);
    ir_label done = ir_new_label(l->ir);
    if (records)
        writer_flush(l, &l->record);
    lower_branch(l, expr->operands[0], false, otherwise);
    for (size_t arm = 1; arm <= 2; arm++) {
        if (arm < expr->operand_count && expr->operands[arm])
            lower_statement(l, expr->operands[arm]);
        if (records)
            writer_flush(l, &l->record);
        ir_jump(l->ir, done);
        ir_bind(l->ir, arm == 1 ? otherwise : done);
    }
}

/* The arms of a chain such as `a ? x : b ? y : z` all meet in one place. */
struct choice {
    struct value result;
    struct ir_value chosen; /* the scalar, or the string's address */
    uint64_t temporaries_end;
    ir_label done;
};

static void lower_arm(struct lower *l, const struct expr *arm, struct choice *choice)
{
    uint64_t mark = l->temporaries_end;
    if (arm->kind == EXPR_CONDITIONAL) {
        ir_label otherwise = ir_new_label(l->ir);
        lower_branch(l, arm->operands[0], false, otherwise);
        lower_arm(l, arm->operands[1], choice);
        ir_bind(l->ir, otherwise);
        lower_arm(l, arm->operands[2], choice);
        return;
    }
    struct value value = lower_value(l, arm);
    if (is_text(arm)) {
        value = value.is_raw ? own_text(l, arm->where, value) : locate_text(l, value);
        choice->result.bound = MAX(choice->result.bound, value.bound);
        ir_move(l->ir, choice->chosen, address_at(l, value.at));
    } else if (type_is_scalar(arm->type)) {
        ir_move(l->ir, choice->chosen, value.scalar);
    } else {
        copy_bytes(l, arm->where, choice->result.at, value.at, arm->type->size);
    }
    ir_jump(l->ir, choice->done);
    choice->temporaries_end = MAX(choice->temporaries_end, l->temporaries_end);
    l->temporaries_end = mark;
}

static struct value lower_choice(struct lower *l, const struct expr *expr)
{
    struct choice choice = { .chosen = ir_new_register(l->ir), .done = ir_new_label(l->ir) };
    if (!is_text(expr) && !type_is_scalar(expr->type))
        choice.result.at = temporary(l, expr->type->size);
    lower_arm(l, expr, &choice);
    ir_bind(l->ir, choice.done);
    l->temporaries_end = choice.temporaries_end;
    if (is_text(expr))
        choice.result.at = (struct location){ SPACE_KERNEL, conceal(l, choice.chosen), 0 };
    else if (type_is_scalar(expr->type))
        choice.result.scalar = conceal(l, choice.chosen);
    return choice.result;
}

static struct value lower_bind(struct lower *l, const struct expr *expr)
{
    const struct expr *bound = expr->operands[0];
    struct binding binding = { .outer = l->bindings, .expr = expr };
    if (type_is_scalar(bound->type)) {
        binding.held = hold(l, lower_scalar(l, bound));
    } else if (is_text(bound)) {
        binding.value = lower_value(l, bound);
        if (!binding.value.literal)
            binding.value = scratch_text(l, bound->where, binding.value);
    } else {
        binding.value.at = temporary(l, bound->type->size);
        copy_bytes(l, bound->where, binding.value.at, lower_value(l, bound).at, bound->type->size);
    }
    l->bindings = &binding;
    struct value result = lower_value(l, expr->operands[1]);
    l->bindings = binding.outer;
    release(l, binding.held);
    return result;
}

static struct value lower_bound(struct lower *l, const struct expr *expr)
{
    const struct binding *binding = l->bindings;
    while (expr->kind == EXPR_BOUND ? binding->expr != expr->binding
                                    : binding->expr->kind != EXPR_ASSIGN)
        binding = binding->outer;
    struct value value = binding->value;
    value.scalar = recall(l, binding->held);
    return value;
}

static struct value lower_sequence(struct lower *l, const struct expr *expr)
{
    size_t discarded = expr->operand_count - (expr->type->kind != TYPE_VOID);
    for (size_t i = 0; i < discarded; i++)
        lower_statement(l, expr->operands[i]);
    return discarded < expr->operand_count ? lower_value(l, expr->operands[discarded])
                                           : (struct value){ 0 };
}

struct value lower_value(struct lower *l, const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_INTEGER:
        return scalar(ir_unsigned(expr->integer));
    case EXPR_STRING:
        return literal_text(l, expr->text);
    case EXPR_BUILTIN:
        return lower_builtin(l, expr);
    case EXPR_ARGUMENT:
        return scalar(lower_argument(l, expr->where, (unsigned)expr->integer));
    case EXPR_VARIABLE:
    case EXPR_DEREFERENCE:
    case EXPR_MEMBER:
    case EXPR_ELEMENT:
        return lower_read(l, expr);
    case EXPR_ADDRESS:
        return scalar(lower_address(l, expr->operands[0]));
    case EXPR_CONVERT:
        return lower_conversion(l, expr);
    case EXPR_ARITHMETIC:
        return scalar(lower_arithmetic(l, expr));
    case EXPR_COMPARE:
    case EXPR_LOGICAL_AND:
    case EXPR_LOGICAL_OR:
        return scalar(lower_truth(l, expr));
    case EXPR_CONDITIONAL:
        if (expr->type->kind != TYPE_VOID)
            return lower_choice(l, expr);
        lower_if(l, expr);
        break;
    case EXPR_ASSIGN:
        return lower_assignment(l, expr, true);
    case EXPR_OLD_VALUE:
    case EXPR_BOUND:
        return lower_bound(l, expr);
    case EXPR_SEQUENCE:
        return lower_sequence(l, expr);
    case EXPR_BIND:
        return lower_bind(l, expr);
    case EXPR_COMPOSE:
    case EXPR_INITIALIZE:
        return lower_compose(l, expr);
    case EXPR_CALL:
        return lower_call(l, expr);
    case EXPR_ACTION:
        lower_action(l, expr);
        break;
    case EXPR_AGGREGATE:
        lower_aggregate(l, expr);
        break;
    }
    return (struct value){ 0 };
}

struct ir_value lower_scalar(struct lower *l, const struct expr *expr)
{
    uint64_t mark = l->temporaries_end;
    struct ir_value value = lower_value(l, expr).scalar;
    l->temporaries_end = mark;
    return value;
}

void lower_statement(struct lower *l, const struct expr *expr)
{
    uint64_t mark = l->temporaries_end;
    if (expr->kind == EXPR_ASSIGN) {
        lower_assignment(l, expr, false);
    } else {
        struct value value = lower_value(l, expr);
        if (value.is_raw)
            own_text(l, expr->where, value); /* for its fault, if it has one */
    }
    l->temporaries_end = mark;
}
