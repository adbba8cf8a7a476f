/* Sends each kind of expression to its checker, and answers the questions about types. */
#include <string.h>

#include "dlang/checker.h"

static struct expr *check_string(struct compiler *c, const struct node *node)
{
    struct expr *expr = new_expr(c, EXPR_STRING, c->string_type, node->where, 0);
    expr->text = node->text;
    return expr;
}

static struct expr *check_comma(struct compiler *c, const struct node *node)
{
    size_t count = node->operands.count;
    struct expr *sequence = new_expr(c, EXPR_SEQUENCE, &type_void, node->where, count);
    for (size_t i = 0; i < count; i++) {
        sequence->operands[i] = materialize(c, check_raw(c, node->operands.items[i]));
        if (!sequence->operands[i])
            return NULL;
        sequence->type = sequence->operands[i]->type;
    }
    return sequence;
}

static struct expr *check_cast(struct compiler *c, const struct node *node)
{
    const struct type *type = resolve_type(c, node->type);
    struct expr *operand = type ? check_raw(c, node->operands.items[0]) : NULL;
    if (operand && is_translation(operand) && type_equal(operand->type, type))
        return operand;
    return cast(c, as_operand(c, operand), type, node->where);
}

static struct expr *check_xlate(struct compiler *c, const struct node *node)
{
    const struct type *output = resolve_type(c, node->type);
    struct expr *input = output ? check_value(c, node->operands.items[0]) : NULL;
    return input ? translate(c, input, output, node->where) : NULL;
}

/* The parser took it for a value, since no program was known yet. */
static const struct type *program_typedef(struct compiler *c, const struct node *name)
{
    struct meaning meaning;
    if (!c->program_types.count || name->kind != NODE_NAME || name->scope != SCOPE_GLOBAL ||
        !look_up(c, name->text, SCOPE_GLOBAL, name->where, &meaning) || meaning.parameter ||
        meaning.symbol || meaning.slot || meaning.builtin)
        return NULL;
    const struct type *type = find_in_programs(c, true, name->text, NULL);
    return type ? type : find_in_programs(c, false, name->text, NULL);
}

static struct expr *check_sizeof(struct compiler *c, const struct node *node)
{
    const struct type *type =
        node->type ? resolve_type(c, node->type) : program_typedef(c, node->operands.items[0]);
    if (!type && !node->type) {
        const struct expr *operand = check_raw(c, node->operands.items[0]);
        if (operand && operand->kind == EXPR_MEMBER && operand->member.width_bits)
            return reject(c, node->where, "sizeof cannot be applied to a bit-field");
        if (operand && node->operands.items[0]->kind == NODE_STRING)
            return new_integer(c, &type_size, strlen(operand->text) + 1, node->where);
        type = operand ? operand->type : NULL;
    }
    type = complete_type(c, type, node->where);
    if (!type)
        return NULL;
    return new_integer(c, &type_size,
                       node->op == SIZEOF_IS_ALIGNMENT ? type->alignment : type->size, node->where);
}

static struct expr *check_offsetof(struct compiler *c, const struct node *node)
{
    const struct type *type = resolve_object_type(c, node->type);
    struct member member;
    if (!type || !find_member(c, type, node->text, node->where, &member))
        return NULL;
    if (member.width_bits)
        return reject(c, node->where, "offsetof cannot be applied to the bit-field '%s'",
                      node->text);
    return new_integer(c, &type_size, member.offset_bits / 8, node->where);
}

static struct expr *check_existence(struct compiler *c, const struct node *node)
{
    bool was_probing = c->is_probing;
    c->is_probing = true;
    const struct type *type = node->type ? resolve_object_type(c, node->type) : NULL;
    struct member member;
    bool exists = node->kind == NODE_HAS_ENUMERATOR ? has_enumerator(c, node)
                  : node->kind == NODE_HAS_MEMBER
                      ? type && type_find_path(type, node->text, &member)
                      : type != NULL;
    c->is_probing = was_probing;
    return new_integer(c, &type_int, exists, node->where);
}

static struct expr *check_kind(struct compiler *c, const struct node *node)
{
    switch (node->kind) {
    case NODE_INTEGER:
        return new_integer(c, node->integer_type, node->integer, node->where);
    case NODE_STRING:
        return check_string(c, node);
    case NODE_NAME:
        return check_name(c, node, NULL);
    case NODE_UNARY:
        return check_unary(c, node);
    case NODE_BINARY:
        return check_binary(c, node);
    case NODE_ASSIGN:
    case NODE_POSTFIX:
        return check_assignment(c, node);
    case NODE_CONDITIONAL:
        return check_conditional(c, node);
    case NODE_LIST:
        return check_comma(c, node);
    case NODE_CALL:
        return check_call(c, node, false);
    case NODE_INDEX:
        return check_index(c, node);
    case NODE_MEMBER:
        return check_member(c, node);
    case NODE_CAST:
        return check_cast(c, node);
    case NODE_STRINGOF:
        return cast(c, check_value(c, node->operands.items[0]), c->string_type, node->where);
    case NODE_XLATE:
        return check_xlate(c, node);
    case NODE_SIZEOF:
        return check_sizeof(c, node);
    case NODE_OFFSETOF:
        return check_offsetof(c, node);
    case NODE_HAS_MEMBER:
    case NODE_HAS_TYPE:
    case NODE_HAS_ENUMERATOR:
        return check_existence(c, node);
    case NODE_HAS_SYMBOL:
        return new_integer(c, &type_int, has_kernel_symbol(c, node), node->where);
    case NODE_AGGREGATION:
        break;
    }
    return reject(c, node->where,
                  "the aggregation @%s has no value that a clause can read; print it with printa()",
                  node->text);
}

struct expr *check_raw(struct compiler *c, const struct node *node)
{
    /* A node is visited a few times at most, unless inlines multiply it. */
    if (++c->steps > MAX_EXPANSION_STEPS + 4 * c->syntax_nodes)
        return reject(c, node->where, "inlines and translators expand to more than %d operations",
                      MAX_EXPANSION_STEPS);
    if (!descend(c, node->where))
        return NULL;
    struct expr *expr = check_kind(c, node);
    c->depth--;
    return expr && expr->type->kind == TYPE_FUNCTION ? address_of(c, expr) : expr;
}

struct expr *check_value(struct compiler *c, const struct node *node)
{
    struct expr *expr = materialize(c, check_raw(c, node));
    if (expr && expr->type->kind == TYPE_VOID)
        return reject(c, node->where, "this has no value: its type is void");
    return expr;
}

struct expr *check_condition(struct compiler *c, const struct node *node)
{
    struct expr *expr = decay(c, as_operand(c, check_raw(c, node)));
    if (!expr || type_is_scalar(expr->type))
        return expr;
    if (expr->type->kind == TYPE_STRING)
        return apply_operator(c, PAIR('!', '='), node->where, expr,
                              new_integer(c, &type_int, 0, node->where));
    return reject(c, node->where, "a condition must be an integer, a pointer or a string, not %s",
                  spell(c, expr->type));
}

bool check_constant(struct compiler *c, const struct node *node, const char *role, int64_t *value)
{
    const struct expr *expr = check_value(c, node);
    if (!expr)
        return false;
    if (expr->kind != EXPR_INTEGER)
        return refuse(c, node->where, "%s must be an integer constant", role);
    *value = (int64_t)expr->integer;
    return true;
}
