/* Expands inlines. A body sees its parameters and its own scope, and each argument runs once. */
#include "dlang/checker.h"

/* Whether reading it again gives the same value for no more work than remembering it would be. */
static bool is_repeatable(const struct expr *expr)
{
    return expr->kind == EXPR_INTEGER || expr->kind == EXPR_STRING || expr->kind == EXPR_BOUND ||
           (expr->kind == EXPR_BUILTIN && expr->builtin == BUILTIN_CURTHREAD);
}

static bool has_effects(const struct expr *expr)
{
    if (expr->kind == EXPR_ASSIGN)
        return true;
    if (expr->kind == EXPR_CALL &&
        (expr->type->kind == TYPE_VOID || expr->subroutine == SUBR_STRTOK ||
         expr->subroutine == SUBR_SPECULATION))
        return true;
    for (size_t i = 0; i < expr->operand_count; i++)
        if (has_effects(expr->operands[i]))
            return true;
    return false;
}

void bind_parameter(struct compiler *c, struct parameter *parameter, const char *name,
                    struct expr *value)
{
    *parameter = (struct parameter){ .name = name, .value = value };
    if (is_repeatable(value))
        return;
    parameter->binding = new_binary(c, EXPR_BIND, NULL, value->where, value, NULL);
    parameter->value = new_expr(c, EXPR_BOUND, value->type, value->where, 0);
    parameter->value->binding = parameter->binding;
}

struct expr *close_parameter(const struct parameter *parameter, struct expr *body)
{
    struct expr *binding = parameter->binding;
    if (!body || !binding)
        return body;
    bool is_needed = parameter->is_used && body->kind != EXPR_INTEGER && body->kind != EXPR_STRING;
    if (!is_needed && !has_effects(binding->operands[0]))
        return body;
    /* A translation reads only its input, so it can stay pending with the binding inside it. */
    struct expr **user = is_translation(body) ? &body->operands[0] : &body;
    binding->operands[1] = *user;
    binding->type = (*user)->type;
    *user = binding;
    return body;
}

bool inline_has_parameters(const struct symbol *symbol)
{
    if (symbol->kind != NAMES_INLINE)
        return false;
    enum type_form form = symbol->definition->type->form;
    return form == FORM_KEYED || form == FORM_FUNCTION;
}

static const struct type *resolve_in_scope(struct compiler *c, const struct symbol *symbol,
                                           struct type_syntax *syntax, struct srcpos where)
{
    struct context outer = enter_scope(c, symbol->scope, where);
    const struct type *type = resolve_object_type(c, syntax);
    (void)leave_scope(c, outer, type != NULL);
    return type;
}

/* Gives the last parameter, from which the others are chained, or NULL. */
static struct parameter *bind_arguments(struct compiler *c, const struct symbol *symbol,
                                        const struct node *const *arguments, struct srcpos where)
{
    const struct declarator *definition = symbol->definition;
    struct parameter *last = NULL;
    for (size_t i = 0; i < definition->type->items.count; i++) {
        const struct declarator *declared = &definition->type->items.items[i];
        const struct type *type = resolve_in_scope(c, symbol, declared->type, where);
        struct expr *value = type ? check_value(c, arguments[i]) : NULL;
        value = coerce(c, value, type,
                       arena_printf(c->arena, "argument %zu of '%s'", i + 1, definition->name));
        if (!value)
            return NULL;
        struct parameter *parameter = NEW(c->arena, struct parameter);
        bind_parameter(c, parameter, declared->name ? declared->name : "", value);
        parameter->next = last;
        last = parameter;
    }
    return last;
}

static struct expr *check_body(struct compiler *c, const struct symbol *symbol)
{
    const struct declarator *definition = symbol->definition;
    const struct type *type = resolve_object_type(
        c, inline_has_parameters(symbol) ? definition->type->inner : definition->type);
    struct expr *value = type ? check_raw(c, definition->value) : NULL;
    if (!value || (is_translation(value) && type_equal(value->type, type)))
        return value;
    return coerce(c, materialize(c, value), type,
                  arena_printf(c->arena, "the value of the inline '%s'", definition->name));
}

struct expr *expand_inline(struct compiler *c, struct symbol *symbol, struct srcpos where,
                           const struct node *const *arguments, size_t count)
{
    const struct declarator *definition = symbol->definition;
    size_t wanted = inline_has_parameters(symbol) ? definition->type->items.count : 0;
    if (count != wanted)
        return reject(c, where, "'%s' takes %zu argument%s, not %zu", definition->name, wanted,
                      wanted == 1 ? "" : "s", count);
    if (count > MAX_INLINE_PARAMETERS)
        return reject(c, where, "an inline may have at most %d parameters", MAX_INLINE_PARAMETERS);
    if (symbol->expanding_at == c->context.inference_level + 1)
        return reject(c, where, "the inline '%s' is defined in terms of itself", definition->name);
    struct parameter *parameters = bind_arguments(c, symbol, arguments, where);
    if (count && !parameters)
        return NULL;

    size_t argument_uses = c->argument_uses;
    unsigned was_expanding_at = symbol->expanding_at;
    struct context outer = enter_scope(c, symbol->scope, where);
    c->context.parameters = parameters;
    symbol->expanding_at = c->context.inference_level + 1;
    struct expr *value = check_body(c, symbol);
    symbol->expanding_at = was_expanding_at;
    if (!leave_scope(c, outer, value != NULL) || !value)
        return NULL;

    bool is_constant = value->kind == EXPR_INTEGER || value->kind == EXPR_STRING;
    if (is_constant && !count && argument_uses == c->argument_uses)
        symbol->constant = copy_leaf(c, value, where);
    for (; parameters; parameters = parameters->next)
        value = close_parameter(parameters, value);
    return is_constant && value->operand_count == 0 ? copy_leaf(c, value, where) : value;
}
