/* The calls whose arguments need more than a conversion. */
#include <inttypes.h>
#include <signal.h>

#include "dlang/checker.h"

#define MAX_TRACEMEM_SIZE MIB

/* The tree is read-only to later stages, but this one is still filling it in. */
static struct action *editable_action(struct compiler *c, struct expr *expr)
{
    struct action *action = arena_copy(c->arena, expr->action, sizeof(*action));
    expr->action = action;
    return action;
}

static bool append_recorded(struct compiler *c, struct expr *expr, struct expr *value)
{
    value = prefer_string(c, value);
    if (value && value->type->size == 0)
        return refuse(c, value->where, "%s has no size, so there is nothing to record",
                      spell(c, value->type));
    return append_operand(expr, value);
}

/* A translated pointer points to nothing that outlives the firing, so it stands for its target. */
static struct expr *check_shown(struct compiler *c, const struct node *node, bool follows_pointers)
{
    struct expr *value = check_raw(c, node);
    if (value && value->type->kind == TYPE_POINTER && type_is_record(value->type->target) &&
        (follows_pointers || is_translation(value)))
        value = dereference(c, value, node->where);
    return materialize(c, value);
}

bool check_trace(struct compiler *c, const struct node *call, struct expr *expr)
{
    return append_recorded(c, expr, check_shown(c, call->operands.items[0], false));
}

bool check_print(struct compiler *c, const struct node *call, struct expr *expr)
{
    return append_recorded(c, expr, check_shown(c, call->operands.items[0], true));
}

bool check_tracemem(struct compiler *c, const struct node *call, struct expr *expr)
{
    const struct node *size_node = call->operands.items[1];
    int64_t size;
    if (!append_operand(expr, check_argument(c, call, 0, 'p')) ||
        !check_constant(c, size_node, "the size that tracemem() records", &size))
        return false;
    if (size <= 0 || (uint64_t)size > MAX_TRACEMEM_SIZE)
        return refuse(c, size_node->where, "tracemem() records from 1 to %" PRIu64 " bytes",
                      MAX_TRACEMEM_SIZE);
    return append_operand(expr, new_integer(c, &type_size, (uint64_t)size, size_node->where)) &&
           (call->operands.count < 3 || append_operand(expr, check_argument(c, call, 2, 'l')));
}

bool check_setopt(struct compiler *c, const struct node *call, struct expr *expr)
{
    for (size_t i = 0; i < call->operands.count; i++)
        if (!append_operand(expr, check_argument(c, call, i, 's')))
            return false;
    const struct expr *name = expr->operands[0];
    const struct expr *value = expr->operand_count > 1 ? expr->operands[1] : NULL;
    if (name->kind != EXPR_STRING)
        return true;
    bool is_dynamic = option_is_dynamic(name->text);
    if (is_dynamic && value && value->kind != EXPR_STRING)
        return true;
    /* Setting it on a copy finds a misspelt name or a bad value now. */
    struct options trial = options_default();
    const char *text = value && value->kind == EXPR_STRING ? value->text : NULL;
    if (!options_set(&trial, c->arena, name->text, text, name->where, c->err))
        return false;
    return is_dynamic ||
           refuse(c, name->where, "setopt() cannot change '%s' while tracing; use #pragma D option",
                  name->text);
}

bool check_stop(struct compiler *c, const struct node *call, struct expr *expr)
{
    return append_operand(expr, new_integer(c, &type_int, SIGSTOP, call->where));
}

bool check_stack(struct compiler *c, const struct node *call, struct expr *expr)
{
    bool is_user = expr->type->is_user;
    /* The second argument is room for Java's frame names, which come from elsewhere on Linux. */
    int64_t numbers[2] = { 0 };
    for (size_t i = 0; i < MIN(call->operands.count, COUNT_OF(numbers)); i++)
        if (!check_constant(c, call->operands.items[i], "the size of a stack", &numbers[i]))
            return false;
    uint64_t frames = (uint64_t)numbers[0];
    if (frames > OPTION_MAX_FRAMES)
        return refuse(c, call->where, "%s() records at most %d frames", call->text,
                      OPTION_MAX_FRAMES);
    if (frames == 0)
        frames = is_user ? c->options->ustackframes : c->options->stackframes;
    expr->type = new_address_type(c, TYPE_STACK, is_user, frames);
    return append_operand(expr, new_integer(c, &type_int, frames, call->where));
}

static bool check_format(struct compiler *c, const struct node *call, struct action *action)
{
    const struct node *node = call->operands.items[0];
    const struct expr *text = check_value(c, node);
    if (!text)
        return false;
    if (text->kind != EXPR_STRING)
        return refuse(c, node->where, "the format of %s() must be a string constant", call->text);
    struct format *format = NEW(c->arena, struct format);
    action->format = format;
    return format_parse(c->arena, text->text, node->where, format, c->err) ||
           error_wrap(c->err, "%s()", call->text);
}

bool check_printf(struct compiler *c, const struct node *call, struct expr *expr)
{
    return check_format(c, call, editable_action(c, expr)) && check_format_arguments(c, call, expr);
}

static bool add_aggregation(struct compiler *c, const struct node *call, size_t index,
                            struct action *action)
{
    const struct node *node = call->operands.items[index];
    if (node->kind != NODE_AGGREGATION || node->operands.count)
        return refuse(c, node->where, "argument %zu of %s() must be an aggregation, without keys",
                      index + 1, call->text);
    if (!table_get_text(&c->assigned_aggregations, node->text)) {
        struct suggestion suggestion = { .wanted = node->text };
        offer_keys(&suggestion, &c->assigned_aggregations);
        return refuse(c, node->where, "the aggregation @%s is never assigned%s", node->text,
                      did_you_mean(c, &suggestion));
    }
    const struct aggregation_state *state = mention_aggregation(c, node->text, node->where);
    VEC_PUSH(c->arena, &action->aggregations, &state->aggregation);
    return true;
}

bool check_printa(struct compiler *c, const struct node *call, struct expr *expr)
{
    struct action *action = editable_action(c, expr);
    bool has_format = call->operands.items[0]->kind != NODE_AGGREGATION;
    if (has_format && call->operands.count == 1)
        return refuse(c, call->where, "printa() needs an aggregation to print");
    if (has_format && !check_format(c, call, action))
        return false;
    for (size_t i = has_format; i < call->operands.count; i++)
        if (!add_aggregation(c, call, i, action))
            return false;
    VEC_PUSH(c->arena, &c->deferred, expr);
    return true;
}

bool check_aggregation_action(struct compiler *c, const struct node *call, struct expr *expr)
{
    if (!add_aggregation(c, call, 0, editable_action(c, expr)))
        return false;
    return call->operands.count == 1 || append_operand(expr, check_argument(c, call, 1, 'l'));
}
