/* Makes nodes of the typed tree, folding constants on the way. */
#include <assert.h>
#include <string.h>

#include "dlang/checker.h"

struct expr *new_expr(struct compiler *c, enum expr_kind kind, const struct type *type,
                      struct srcpos where, size_t operand_count)
{
    struct expr *expr = arena_alloc(c->arena, sizeof(*expr) + operand_count * sizeof(void *));
    expr->kind = kind;
    expr->type = type;
    expr->where = c->context.use_site.file ? c->context.use_site : where;
    expr->operands = (struct expr **)(expr + 1);
    expr->operand_count = operand_count;
    return expr;
}

struct expr *new_unary(struct compiler *c, enum expr_kind kind, const struct type *type,
                       struct expr *operand)
{
    struct expr *expr = new_expr(c, kind, type, operand->where, 1);
    expr->operands[0] = operand;
    return expr;
}

struct expr *new_binary(struct compiler *c, enum expr_kind kind, const struct type *type,
                        struct srcpos where, struct expr *left, struct expr *right)
{
    struct expr *expr = new_expr(c, kind, type, where, 2);
    expr->operands[0] = left;
    expr->operands[1] = right;
    return expr;
}

struct expr *new_integer(struct compiler *c, const struct type *type, uint64_t value,
                         struct srcpos where)
{
    struct expr *expr = new_expr(c, EXPR_INTEGER, type, where, 0);
    expr->integer = type_wrap(type, value);
    return expr;
}

struct expr *new_call(struct compiler *c, enum subroutine subroutine, const struct type *type,
                      struct expr *operand)
{
    struct expr *call = new_unary(c, EXPR_CALL, type, operand);
    call->subroutine = subroutine;
    return call;
}

struct expr *copy_leaf(struct compiler *c, const struct expr *leaf, struct srcpos where)
{
    struct expr *copy = arena_copy(c->arena, leaf, sizeof(*leaf));
    copy->where = c->context.use_site.file ? c->context.use_site : where;
    return copy;
}

struct type *new_address_type(struct compiler *c, enum type_kind kind, bool is_user, uint64_t count)
{
    /* The addresses of a process come with a word that says whose they are. */
    struct type type = { .kind = kind,
                         .name = kind == TYPE_STACK ? "a stack" : "a symbol",
                         .size = (count + is_user) * sizeof(uint64_t),
                         .alignment = sizeof(uint64_t),
                         .is_user = is_user };
    return arena_copy(c->arena, &type, sizeof(type));
}

bool append_operand(struct expr *expr, struct expr *operand)
{
    if (operand)
        expr->operands[expr->operand_count++] = operand;
    return operand != NULL;
}

static uint64_t fold_division(enum operator_kind op, bool is_signed, uint64_t a, uint64_t b)
{
    assert(b != 0);
    if (!is_signed)
        return op == OP_DIVIDE ? a / b : a % b;
    /* The most negative number over -1 would trap. */
    if (b == UINT64_MAX)
        return op == OP_DIVIDE ? -a : 0;
    return (uint64_t)(op == OP_DIVIDE ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static uint64_t fold(enum operator_kind op, const struct type *type, uint64_t a, uint64_t b)
{
    uint64_t count = b & (type->size * 8 - 1);
    bool is_less = type->is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (op) {
    case OP_ADD:
        return a + b;
    case OP_SUBTRACT:
        return a - b;
    case OP_MULTIPLY:
        return a * b;
    case OP_DIVIDE:
    case OP_REMAINDER:
        return fold_division(op, type->is_signed, a, b);
    case OP_AND:
        return a & b;
    case OP_OR:
        return a | b;
    case OP_XOR:
        return a ^ b;
    case OP_SHIFT_LEFT:
        return a << count;
    case OP_SHIFT_RIGHT:
        return type->is_signed ? (uint64_t)((int64_t)a >> count) : a >> count;
    case OP_EQUAL:
        return a == b;
    case OP_NOT_EQUAL:
        return a != b;
    case OP_LESS:
        return is_less;
    case OP_LESS_EQUAL:
        return is_less || a == b;
    case OP_GREATER:
        return !is_less && a != b;
    case OP_GREATER_EQUAL:
        return !is_less;
    }
    return 0;
}

struct expr *new_arithmetic(struct compiler *c, enum operator_kind op, struct srcpos where,
                            struct expr *left, struct expr *right)
{
    const struct type *type = left->type;
    if (left->kind == EXPR_INTEGER && right->kind == EXPR_INTEGER)
        return new_integer(c, type, fold(op, type, left->integer, right->integer), where);
    struct expr *expr = new_binary(c, EXPR_ARITHMETIC, type, where, left, right);
    expr->op = op;
    return expr;
}

/* NULL unless the string is a literal or the null string. */
static const char *constant_text(const struct expr *expr)
{
    if (expr->type->kind != TYPE_STRING)
        return NULL;
    if (expr->kind == EXPR_CONVERT && is_zero(expr->operands[0]))
        return "";
    return expr->kind == EXPR_STRING ? expr->text : NULL;
}

struct expr *new_comparison(struct compiler *c, enum operator_kind op, struct srcpos where,
                            struct expr *left, struct expr *right)
{
    if (left->kind == EXPR_INTEGER && right->kind == EXPR_INTEGER)
        return new_integer(c, &type_int, fold(op, left->type, left->integer, right->integer),
                           where);
    const char *left_text = constant_text(left);
    const char *right_text = constant_text(right);
    if (left_text && right_text) {
        int64_t order = strncmp(left_text, right_text, c->string_type->size - 1);
        return new_integer(c, &type_int, fold(op, &type_long, (uint64_t)order, 0), where);
    }
    struct expr *expr = new_binary(c, EXPR_COMPARE, &type_int, where, left, right);
    expr->op = op;
    return expr;
}

const struct expr *root_of(const struct expr *expr)
{
    while (expr->kind == EXPR_MEMBER || expr->kind == EXPR_ELEMENT)
        expr = expr->operands[0];
    return expr;
}

const char *spell(struct compiler *c, const struct type *type)
{
    return type_spell(c->arena, type);
}
