/* The unary, binary and conditional operators. */
#include "dlang/checker.h"

static const struct binary_operator {
    int punctuator;
    enum operator_kind op;
} binary_operators[] = {
    { '+', OP_ADD },
    { '-', OP_SUBTRACT },
    { '*', OP_MULTIPLY },
    { '/', OP_DIVIDE },
    { '%', OP_REMAINDER },
    { '&', OP_AND },
    { '|', OP_OR },
    { '^', OP_XOR },
    { PAIR('<', '<'), OP_SHIFT_LEFT },
    { PAIR('>', '>'), OP_SHIFT_RIGHT },
    { PAIR('=', '='), OP_EQUAL },
    { PAIR('!', '='), OP_NOT_EQUAL },
    { '<', OP_LESS },
    { PAIR('<', '='), OP_LESS_EQUAL },
    { '>', OP_GREATER },
    { PAIR('>', '='), OP_GREATER_EQUAL },
};

static enum operator_kind operator_of(int punctuator)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(binary_operators) && binary_operators[i].punctuator != punctuator)
        i++;
    return binary_operators[i].op;
}

/* Gives both the type in which they can be compared or chosen between, if there is one. */
static bool balance(struct compiler *c, struct expr **left, struct expr **right)
{
    const struct type *a = (*left)->type;
    const struct type *b = (*right)->type;
    const struct type *common;
    if (a->kind == TYPE_STRING || b->kind == TYPE_STRING ||
        (is_char_array(a) && is_char_array(b))) {
        common = c->string_type;
    } else if (type_is_integer(a) && type_is_integer(b)) {
        *left = promote(c, *left);
        *right = promote(c, *right);
        common = common_integer_type((*left)->type, (*right)->type);
    } else {
        *left = decay(c, *left);
        *right = decay(c, *right);
        bool left_decides = !type_is_integer(a) && !is_zero(*left);
        common = left_decides || type_is_integer(b) ? (*left)->type : (*right)->type;
    }
    struct expr *new_left = try_coerce(c, *left, common);
    struct expr *new_right = try_coerce(c, *right, common);
    if (!new_left || !new_right)
        return false;
    *left = new_left;
    *right = new_right;
    return true;
}

static struct expr *element_size(struct compiler *c, const struct type *pointer,
                                 const struct type *type, struct srcpos where)
{
    const struct type *target = pointer->target;
    target = target->kind == TYPE_VOID ? &type_char : complete_type(c, target, where);
    return target ? new_integer(c, type, target->size, where) : NULL;
}

static struct expr *move_pointer(struct compiler *c, enum operator_kind op, struct srcpos where,
                                 struct expr *left, struct expr *right)
{
    bool is_reversed = left->type->kind != TYPE_POINTER;
    const struct type *pointer = is_reversed ? right->type : left->type;
    struct expr *size = element_size(c, pointer, &type_uintptr, where);
    if (!size)
        return NULL;
    struct expr *offset = convert(c, is_reversed ? left : right, &type_uintptr);
    if (size->integer != 1)
        offset = new_arithmetic(c, OP_MULTIPLY, where, offset, size);
    return is_reversed ? new_arithmetic(c, op, where, convert(c, offset, pointer), right)
                       : new_arithmetic(c, op, where, left, offset);
}

static struct expr *subtract_pointers(struct compiler *c, struct srcpos where, struct expr *left,
                                      struct expr *right)
{
    struct expr *size = element_size(c, left->type, &type_long, where);
    if (!size)
        return NULL;
    struct expr *bytes = new_arithmetic(c, OP_SUBTRACT, where, convert(c, left, &type_long),
                                        convert(c, right, &type_long));
    return size->integer <= 1 ? bytes : new_arithmetic(c, OP_DIVIDE, where, bytes, size);
}

static struct expr *integer_arithmetic(struct compiler *c, enum operator_kind op,
                                       struct srcpos where, struct expr *left, struct expr *right)
{
    if (op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT)
        return new_arithmetic(c, op, where, promote(c, left), promote(c, right));
    (void)balance(c, &left, &right);
    if ((op == OP_DIVIDE || op == OP_REMAINDER) && is_zero(right))
        return reject(c, where, "division by zero");
    return new_arithmetic(c, op, where, left, right);
}

static struct expr *reject_operands(struct compiler *c, int punctuator, struct srcpos where,
                                    const struct type *a, const struct type *b)
{
    const char name[] = { (char)(punctuator & 0xff), (char)(punctuator >> 8), '\0' };
    const char *hint = "";
    if (a->kind == TYPE_FLOAT || b->kind == TYPE_FLOAT)
        hint = "; D has no floating-point arithmetic";
    else if (punctuator == '+' && is_text(a) && is_text(b))
        hint = "; strjoin() joins strings";
    else if (a->kind == TYPE_STRING || b->kind == TYPE_STRING)
        hint = a->kind == TYPE_STRING ? conversion_hint(b, a) : conversion_hint(a, b);
    return reject(c, where, "operator %s cannot be applied to %s and %s%s", name, spell(c, a),
                  spell(c, b), hint);
}

struct expr *apply_operator(struct compiler *c, int punctuator, struct srcpos where,
                            struct expr *left, struct expr *right)
{
    if (!left || !right)
        return NULL;
    const struct type *a = left->type;
    const struct type *b = right->type;
    enum operator_kind op = operator_of(punctuator);
    if (op >= OP_EQUAL) {
        if (balance(c, &left, &right) &&
            (type_is_scalar(left->type) || left->type->kind == TYPE_STRING))
            return new_comparison(c, op, where, left, right);
        return reject_operands(c, punctuator, where, a, b);
    }
    if (type_is_integer(a) && type_is_integer(b))
        return integer_arithmetic(c, op, where, left, right);
    left = decay(c, left);
    right = decay(c, right);
    bool left_points = left->type->kind == TYPE_POINTER;
    bool right_points = right->type->kind == TYPE_POINTER;
    if ((left_points && type_is_integer(b) && (op == OP_ADD || op == OP_SUBTRACT)) ||
        (right_points && type_is_integer(a) && op == OP_ADD))
        return move_pointer(c, op, where, left, right);
    if (left_points && right_points && op == OP_SUBTRACT && pointers_agree(left->type, right->type))
        return subtract_pointers(c, where, left, right);
    return reject_operands(c, punctuator, where, a, b);
}

static struct expr *compare_with_zero(struct compiler *c, enum operator_kind op,
                                      struct srcpos where, struct expr *condition)
{
    if (!condition)
        return NULL;
    if (op == OP_NOT_EQUAL && condition->kind == EXPR_COMPARE)
        return condition;
    return new_comparison(c, op, where, condition, new_integer(c, condition->type, 0, where));
}

static struct expr *check_logical(struct compiler *c, const struct node *node)
{
    struct expr *left = check_condition(c, node->operands.items[0]);
    if (!left)
        return NULL;
    bool is_and = node->op == PAIR('&', '&');
    bool is_xor = node->op == PAIR('^', '^');
    bool is_constant = left->kind == EXPR_INTEGER;
    if (is_constant && !is_xor && is_zero(left) == is_and)
        return new_integer(c, &type_int, !is_and, node->where);
    struct expr *right = check_condition(c, node->operands.items[1]);
    if (!right)
        return NULL;
    if (is_xor)
        return new_comparison(c, OP_NOT_EQUAL, node->where,
                              compare_with_zero(c, OP_NOT_EQUAL, node->where, left),
                              compare_with_zero(c, OP_NOT_EQUAL, node->where, right));
    if (is_constant)
        return compare_with_zero(c, OP_NOT_EQUAL, node->where, right);
    return new_binary(c, is_and ? EXPR_LOGICAL_AND : EXPR_LOGICAL_OR, &type_int, node->where, left,
                      right);
}

struct expr *check_binary(struct compiler *c, const struct node *node)
{
    if (node->op == PAIR('&', '&') || node->op == PAIR('|', '|') || node->op == PAIR('^', '^'))
        return check_logical(c, node);
    struct expr *left = as_operand(c, check_raw(c, node->operands.items[0]));
    struct expr *right = left ? as_operand(c, check_raw(c, node->operands.items[1])) : NULL;
    return apply_operator(c, node->op, node->where, left, right);
}

struct expr *check_unary(struct compiler *c, const struct node *node)
{
    const struct node *operand = node->operands.items[0];
    if (node->op == '&')
        return check_address(c, node);
    if (node->op == '*')
        return dereference(c, check_raw(c, operand), node->where);
    if (node->op == '!')
        return compare_with_zero(c, OP_EQUAL, node->where, check_condition(c, operand));
    struct expr *value = check_value(c, operand);
    if (!value)
        return NULL;
    if (!type_is_integer(value->type))
        return reject(c, node->where, "operator %c cannot be applied to %s", node->op,
                      spell(c, value->type));
    value = promote(c, value);
    if (node->op == '+')
        return value;
    struct expr *constant =
        new_integer(c, value->type, node->op == '~' ? UINT64_MAX : 0, node->where);
    return node->op == '~' ? new_arithmetic(c, OP_XOR, node->where, value, constant)
                           : new_arithmetic(c, OP_SUBTRACT, node->where, constant, value);
}

static bool has_effects(const struct node *node)
{
    bool has_any =
        node->kind == NODE_ASSIGN || node->kind == NODE_POSTFIX || node->kind == NODE_AGGREGATION;
    for (size_t i = 0; i < node->operands.count && !has_any; i++)
        has_any = has_effects(node->operands.items[i]);
    return has_any;
}

/*
 * A dead arm need not be valid. But in C it has a say in the result's type, so it is tried where
 * that can matter. Libraries are spared, since their dead arms name what the kernel lacks.
 */
static struct expr *check_live_arm(struct compiler *c, const struct node *live_node,
                                   const struct node *dead_node)
{
    struct expr *live = check_raw(c, live_node);
    if (!live || !type_is_integer(live->type) || c->context.scope != &c->script ||
        has_effects(dead_node))
        return live;
    bool was_probing = c->is_probing;
    const struct variable_slot *circular = c->circular;
    c->is_probing = true;
    struct expr *dead = check_raw(c, dead_node);
    c->is_probing = was_probing;
    c->circular = circular;
    if (dead && type_is_integer(dead->type))
        balance(c, &live, &dead);
    return live;
}

struct expr *check_conditional(struct compiler *c, const struct node *node)
{
    const struct node *const *operands = node->operands.items;
    struct expr *condition = check_condition(c, operands[0]);
    if (!condition)
        return NULL;
    if (condition->kind == EXPR_INTEGER)
        return check_live_arm(c, operands[condition->integer ? 1 : 2],
                              operands[condition->integer ? 2 : 1]);
    struct expr *when_true = check_value(c, operands[1]);
    struct expr *when_false = when_true ? check_value(c, operands[2]) : NULL;
    if (!when_false)
        return NULL;
    if (!balance(c, &when_true, &when_false))
        return reject(c, node->where, "the arms of ?: do not agree: one is %s and the other %s",
                      spell(c, when_true->type), spell(c, when_false->type));
    struct expr *expr = new_expr(c, EXPR_CONDITIONAL, when_true->type, node->where, 3);
    expr->operands[0] = condition;
    expr->operands[1] = when_true;
    expr->operands[2] = when_false;
    return expr;
}
