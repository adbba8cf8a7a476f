/* The conversions between types: C's, and D's for strings. */
#include <string.h>

#include "dlang/checker.h"

static bool has_name(const struct type *type, const char *name)
{
    return type->name && strcmp(type->name, name) == 0;
}

static bool is_boolean(const struct type *type)
{
    return type->size == 1 && (has_name(type, "_Bool") || has_name(type, "bool"));
}

static bool is_in_user_memory(const struct expr *place)
{
    const struct expr *root = root_of(place);
    return root->kind == EXPR_DEREFERENCE && root->in_user_memory;
}

static struct expr *convert_to_string(struct compiler *c, struct expr *expr)
{
    const struct type *from = expr->type;
    if (from->kind == TYPE_STRING)
        return expr;
    /* A flexible array has no size to bound the text, and user memory needs another reader. */
    if (from->kind == TYPE_ARRAY &&
        (!from->count || !is_char_array(from) || is_in_user_memory(expr)))
        expr = decay(c, expr);
    if (expr->type->kind == TYPE_POINTER && expr->type->is_user && !is_zero(expr))
        return new_call(c, SUBR_COPYINSTR, c->string_type, convert(c, expr, &type_uintptr));
    return new_unary(c, EXPR_CONVERT, c->string_type, expr);
}

struct expr *convert(struct compiler *c, struct expr *expr, const struct type *type)
{
    if (expr->type == type)
        return expr;
    if (type->kind == TYPE_STRING)
        return convert_to_string(c, expr);
    if (is_boolean(type) && !is_boolean(expr->type) && type_is_scalar(expr->type))
        expr = new_comparison(c, OP_NOT_EQUAL, expr->where, expr,
                              new_integer(c, expr->type, 0, expr->where));
    if (expr->kind == EXPR_INTEGER && type_is_scalar(type))
        return new_integer(c, type, expr->integer, expr->where);
    return new_unary(c, EXPR_CONVERT, type, expr);
}

static struct expr *take_address(struct compiler *c, struct expr *place, const struct type *target)
{
    struct type *pointer = type_pointer_to(c->arena, target);
    pointer->is_user = is_in_user_memory(place);
    if (place->kind == EXPR_DEREFERENCE)
        return convert(c, place->operands[0], pointer);
    return new_unary(c, EXPR_ADDRESS, pointer, place);
}

struct expr *address_of(struct compiler *c, struct expr *place)
{
    return take_address(c, place, place->type);
}

struct expr *decay(struct compiler *c, struct expr *expr)
{
    if (expr && expr->type->kind == TYPE_ARRAY)
        return take_address(c, expr, expr->type->target);
    return expr;
}

static const struct type *promoted_type(const struct type *type)
{
    if (type->size < sizeof(int))
        return &type_int;
    return type->kind == TYPE_ENUM ? type_integer(type->size, type->is_signed) : type;
}

struct expr *promote(struct compiler *c, struct expr *integer)
{
    uint32_t width = integer->kind == EXPR_MEMBER ? integer->member.width_bits : 0;
    return convert(c, integer, width && width < 32 ? &type_int : promoted_type(integer->type));
}

const struct type *common_integer_type(const struct type *a, const struct type *b)
{
    a = promoted_type(a);
    b = promoted_type(b);
    if (a->size != b->size)
        return a->size > b->size ? a : b;
    return a->is_signed && !b->is_signed ? b : a;
}

bool is_char_array(const struct type *type)
{
    return type->kind == TYPE_ARRAY && type_is_char(type->target);
}

bool is_text(const struct type *type)
{
    return type->kind == TYPE_STRING || is_char_array(type) ||
           (type->kind == TYPE_POINTER && type_is_char(type->target));
}

struct expr *prefer_string(struct compiler *c, struct expr *expr)
{
    if (expr && is_char_array(expr->type) && has_name(expr->type->target, "char"))
        return convert_to_string(c, expr);
    return expr;
}

bool pointers_agree(const struct type *a, const struct type *b)
{
    a = a->target;
    b = b->target;
    return a->kind == TYPE_VOID || b->kind == TYPE_VOID || type_equal(a, b) ||
           (type_is_integer(a) && type_is_integer(b) && a->size == b->size);
}

static struct expr *coerce_to_scalar(struct compiler *c, struct expr *expr, const struct type *type)
{
    expr = decay(c, expr);
    const struct type *from = expr->type->kind == TYPE_STRING ? &type_char_pointer : expr->type;
    bool agrees = type_is_integer(from);
    if (from->kind == TYPE_POINTER && type->kind == TYPE_POINTER)
        agrees = pointers_agree(from, type);
    else if (expr->type->kind == TYPE_POINTER)
        agrees = type->size == from->size || is_boolean(type) || is_zero(expr);
    if (!agrees)
        return NULL;
    /* Another name for the same type would only hide from later stages where the value is from. */
    bool is_renaming =
        expr->kind != EXPR_INTEGER && type_equal(expr->type, type) && !is_boolean(type);
    return is_renaming ? expr : convert(c, expr, type);
}

struct expr *try_coerce(struct compiler *c, struct expr *expr, const struct type *type)
{
    if (type->kind == TYPE_STRING)
        return is_text(expr->type) || is_zero(expr) ? convert_to_string(c, expr) : NULL;
    if (type_is_scalar(type))
        return coerce_to_scalar(c, expr, type);
    if (type_equal(expr->type, type))
        return expr;
    if (is_char_array(type) && type->count && is_text(expr->type))
        return new_unary(c, EXPR_CONVERT, type, convert_to_string(c, expr));
    if (is_zero(expr) && (type_is_record(type) || type->kind == TYPE_ARRAY))
        return new_unary(c, EXPR_CONVERT, type, expr);
    return NULL;
}

const char *conversion_hint(const struct type *given, const struct type *wanted)
{
    if (wanted->kind == TYPE_STRING && type_is_scalar(given) && given->size == 8)
        return "; for the string at an address, use copyinstr() if it is in the process, and "
               "stringof() if it is in the kernel";
    return type_is_scalar(given) && type_is_scalar(wanted) ? "; use a cast if that is meant" : "";
}

struct expr *coerce(struct compiler *c, struct expr *expr, const struct type *type,
                    const char *role)
{
    struct expr *converted = expr ? try_coerce(c, expr, type) : NULL;
    if (converted || !expr)
        return converted;
    return reject(c, expr->where, "%s must be %s, not %s%s", role, spell(c, type),
                  spell(c, expr->type), conversion_hint(expr->type, type));
}

struct expr *try_address(struct compiler *c, struct expr *expr, const struct type *type)
{
    expr = decay(c, expr);
    return type_is_scalar(expr->type) || expr->type->kind == TYPE_STRING ? convert(c, expr, type)
                                                                         : NULL;
}

struct expr *cast(struct compiler *c, struct expr *expr, const struct type *type,
                  struct srcpos where)
{
    if (!expr)
        return NULL;
    if (type->kind == TYPE_VOID)
        return new_unary(c, EXPR_SEQUENCE, type, expr);
    struct expr *converted;
    if (type->kind == TYPE_STRING)
        converted = try_address(c, expr, &type_uintptr) ? convert_to_string(c, expr) : NULL;
    else
        converted = type_is_scalar(type) ? try_address(c, expr, type) : try_coerce(c, expr, type);
    if (converted)
        return converted;
    if (expr->type->kind == TYPE_FLOAT || type->kind == TYPE_FLOAT)
        return reject(c, where, "D has no floating-point arithmetic or conversions");
    return reject(c, where, "cannot convert %s to %s", spell(c, expr->type), spell(c, type));
}
