/*
 * Aggregations. The type of a key is known only when every update has been seen, since a later one
 * may be wider, so keys are converted and printa() is checked at the end.
 */
#include <inttypes.h>

#include "dlang/checker.h"

#define MAX_BUCKETS 65535
#define MAX_KEYS 64

struct aggregation_state *mention_aggregation(struct compiler *c, const char *name,
                                              struct srcpos where)
{
    struct aggregation_state *state = table_get_text(&c->aggregations, name);
    if (state)
        return state;
    state = NEW(c->arena, struct aggregation_state);
    state->aggregation.name = name;
    state->aggregation.index = (uint32_t)c->program.aggregations.count;
    state->aggregation.where = where;
    table_put_text(c->arena, &c->aggregations, name, state);
    VEC_PUSH(c->arena, &c->program.aggregations, &state->aggregation);
    return state;
}

struct aggregation_state *aggregation_state_of(struct compiler *c,
                                               const struct aggregation *aggregation)
{
    return table_get_text(&c->aggregations, aggregation->name);
}

static bool read_constants(struct compiler *c, const struct node *call, const char *const *roles,
                           int64_t *values, size_t count)
{
    for (size_t i = 0; i < count && i + 1 < call->operands.count; i++)
        if (!check_constant(c, call->operands.items[i + 1],
                            arena_printf(c->arena, "the %s of %s()", roles[i], call->text),
                            &values[i]))
            return false;
    return true;
}

static bool read_linear(struct compiler *c, const struct node *call, struct aggregation *shape)
{
    static const char *const roles[] = { "lower bound", "upper bound", "step" };
    int64_t values[] = { 0, 0, 1 };
    if (!read_constants(c, call, roles, values, COUNT_OF(values)))
        return false;
    shape->low = values[0];
    shape->high = values[1];
    shape->step = values[2];
    int64_t range;
    if (shape->low >= shape->high)
        return refuse(c, call->where,
                      "the lower bound of lquantize() must be under its upper bound");
    if (__builtin_sub_overflow(shape->high, shape->low, &range))
        return refuse(c, call->where, "the range of lquantize() does not fit in 63 bits");
    if (shape->step <= 0 || shape->step > range)
        return refuse(c, call->where,
                      "the step of lquantize() must be from 1 to its range, %" PRId64, range);
    return (range - 1) / shape->step < MAX_BUCKETS ||
           refuse(c, call->where, "lquantize() may have at most %d buckets; use a larger step",
                  MAX_BUCKETS);
}

static bool read_log_linear(struct compiler *c, const struct node *call, struct aggregation *shape)
{
    static const char *const roles[] = { "factor", "low magnitude", "high magnitude",
                                         "number of steps" };
    static const int64_t least[] = { 2, 0, 0, 1 };
    int64_t values[COUNT_OF(roles)] = { 0 };
    if (!read_constants(c, call, roles, values, COUNT_OF(values)))
        return false;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        if (values[i] < least[i] || values[i] > UINT16_MAX)
            return refuse(c, call->where, "the %s of llquantize() must be from %" PRId64 " to %d",
                          roles[i], least[i], UINT16_MAX);
    shape->factor = (uint32_t)values[0];
    shape->low_magnitude = (uint32_t)values[1];
    shape->high_magnitude = (uint32_t)values[2];
    shape->steps = (uint32_t)values[3];
    if (shape->low_magnitude > shape->high_magnitude)
        return refuse(c, call->where, "the low magnitude of llquantize() is above its high one");
    if (shape->steps % shape->factor && shape->factor % shape->steps)
        return refuse(c, call->where,
                      "the number of steps of llquantize() must be a multiple or a divisor of its "
                      "factor");
    int64_t end = 1;
    int64_t buckets = 0;
    for (uint32_t magnitude = 0; magnitude <= shape->high_magnitude; magnitude++) {
        int64_t start = end;
        if (__builtin_mul_overflow(start, (int64_t)shape->factor, &end))
            return refuse(c, call->where, "the high magnitude of llquantize() overflows 64 bits");
        if (magnitude < shape->low_magnitude)
            continue;
        if (end > shape->steps && end % shape->steps)
            return refuse(c, call->where,
                          "the number of steps of llquantize() must divide %" PRId64
                          ", a power of its factor",
                          end);
        buckets += (end - start) / MAX(end / shape->steps, 1) + 1;
    }
    return 2 * buckets < MAX_BUCKETS ||
           refuse(c, call->where, "llquantize() may have at most %d buckets; use fewer steps",
                  MAX_BUCKETS);
}

static bool same_buckets(const struct aggregation *a, const struct aggregation *b)
{
    return a->low == b->low && a->high == b->high && a->step == b->step && a->factor == b->factor &&
           a->low_magnitude == b->low_magnitude && a->high_magnitude == b->high_magnitude &&
           a->steps == b->steps;
}

/* The type that holds keys of both types, or NULL. */
static const struct type *unify(struct compiler *c, const struct type *a, const struct type *b)
{
    if ((a->kind == TYPE_STRING || b->kind == TYPE_STRING) && is_text(a) && is_text(b))
        return c->string_type;
    if (type_equal(a, b))
        return a;
    bool are_stacks = a->kind == TYPE_STACK && b->kind == TYPE_STACK && a->is_user == b->is_user;
    if (are_stacks || (type_is_scalar(a) && type_is_scalar(b)))
        return b->size > a->size ? b : a;
    return is_text(a) && is_text(b) ? c->string_type : NULL;
}

static bool merge_keys(struct compiler *c, struct aggregation *known,
                       const struct aggregation *other, const struct expr *update)
{
    for (size_t i = 0; i < known->keys.count; i++) {
        const struct type *type = known->keys.items[i];
        if (type->kind == TYPE_STRING && is_zero(update->operands[i]))
            continue;
        known->keys.items[i] = unify(c, type, other->keys.items[i]);
        if (!known->keys.items[i]) {
            known->keys.items[i] = type;
            return refuse(c, update->operands[i]->where,
                          "key %zu of @%s is %s here, but %s on line %u", i + 1, known->name,
                          spell(c, other->keys.items[i]), spell(c, type), known->where.line);
        }
    }
    return true;
}

static bool merge(struct compiler *c, struct aggregation_state *state, struct aggregation *shape,
                  const struct expr *update)
{
    struct aggregation *known = &state->aggregation;
    if (!state->is_defined) {
        shape->index = known->index;
        *known = *shape;
        state->is_defined = true;
        return true;
    }
    const char *function = aggregating_function_name(shape->function);
    uint32_t line = known->where.line;
    if (known->function != shape->function)
        return refuse(c, shape->where, "@%s is assigned %s() here, but %s() on line %u",
                      known->name, function, aggregating_function_name(known->function), line);
    if (!same_buckets(known, shape))
        return refuse(c, shape->where, "the %s() of @%s has other buckets here than on line %u",
                      function, known->name, line);
    if (known->keys.count != shape->keys.count)
        return refuse(c, shape->where, "@%s has %zu key%s here, but %zu on line %u", known->name,
                      shape->keys.count, shape->keys.count == 1 ? "" : "s", known->keys.count,
                      line);
    return merge_keys(c, known, shape, update);
}

static bool check_keys(struct compiler *c, const struct node *target, struct expr *update,
                       struct aggregation *shape)
{
    if (target->operands.count > MAX_KEYS)
        return refuse(c, target->where, "an aggregation may have at most %d keys", MAX_KEYS);
    VEC_EACH (node, &target->operands) {
        struct expr *key = prefer_string(c, as_operand(c, check_raw(c, *node)));
        if (!key)
            return false;
        if (key->type->size == 0)
            key = decay(c, key);
        if (key->type->size == 0)
            return refuse(c, key->where, "%s cannot be a key", spell(c, key->type));
        (void)append_operand(update, key);
        VEC_PUSH(c->arena, &shape->keys, key->type);
    }
    return true;
}

struct expr *check_aggregate(struct compiler *c, const struct node *assignment)
{
    const struct node *target = assignment->operands.items[0];
    const struct node *call = assignment->operands.items[1];
    if (assignment->op)
        return reject(c, assignment->where,
                      "an aggregation changes only through = and an aggregating function: "
                      "@%s = count(), or sum(n)",
                      target->text);
    if (c->context.clause->history & HAS_SPECULATED)
        return reject(c, target->where, "an aggregation may not follow speculate() in a clause");
    if (c->context.clause->syntax->event)
        return reject(c, target->where, "an adapter cannot update an aggregation");
    struct aggregation_state *state = mention_aggregation(c, target->text, target->where);
    struct aggregation shape = { .name = target->text, .where = target->where };
    struct expr *update =
        new_expr(c, EXPR_AGGREGATE, &type_void, target->where, target->operands.count + 2);
    update->operand_count = 0;
    update->aggregation = &state->aggregation;
    if (!check_keys(c, target, update, &shape) ||
        !check_aggregating_call(c, call, update, &shape.function) ||
        (shape.function == AGG_LQUANTIZE && !read_linear(c, call, &shape)) ||
        (shape.function == AGG_LLQUANTIZE && !read_log_linear(c, call, &shape)) ||
        !merge(c, state, &shape, update))
        return NULL;
    VEC_PUSH(c->arena, &c->deferred, update);
    return update;
}

static bool join_keys(struct compiler *c, struct aggregation *first, struct aggregation *other,
                      struct srcpos where)
{
    if (first->keys.count != other->keys.count)
        return refuse(c, where, "printa(): @%s has %zu key%s, but @%s has %zu", first->name,
                      first->keys.count, first->keys.count == 1 ? "" : "s", other->name,
                      other->keys.count);
    for (size_t i = 0; i < first->keys.count; i++) {
        const struct type *common = unify(c, first->keys.items[i], other->keys.items[i]);
        if (!common)
            return refuse(c, where, "printa(): key %zu is %s in @%s, but %s in @%s", i + 1,
                          spell(c, first->keys.items[i]), first->name,
                          spell(c, other->keys.items[i]), other->name);
        first->keys.items[i] = common;
        other->keys.items[i] = common;
    }
    return true;
}

/*
 * An aggregation that only dead arms assign stays empty. It takes the keys of one that it is
 * printed with, and if it is printed alone there is nothing to do.
 */
static bool finish_printa(struct compiler *c, struct expr *printa)
{
    const struct action *action = printa->action;
    struct aggregation *first = NULL;
    VEC_EACH (each, &action->aggregations) {
        struct aggregation_state *state = aggregation_state_of(c, *each);
        if (state->is_defined && !first)
            first = &state->aggregation;
    }
    if (!first) {
        printa->kind = EXPR_SEQUENCE;
        return true;
    }
    VEC_EACH (each, &action->aggregations) {
        struct aggregation_state *state = aggregation_state_of(c, *each);
        if (!state->is_defined)
            state->aggregation.keys = first->keys;
        if (!join_keys(c, first, &state->aggregation, printa->where))
            return false;
    }
    return !action->format || check_printa_format(c, printa);
}

static void convert_keys(struct compiler *c, struct expr *update)
{
    for (size_t i = 0; i < update->aggregation->keys.count; i++) {
        const struct type *type = update->aggregation->keys.items[i];
        if (type_is_scalar(type) || type->kind == TYPE_STRING)
            update->operands[i] = convert(c, update->operands[i], type);
    }
}

bool finish_aggregations(struct compiler *c)
{
    VEC_EACH (expr, &c->deferred)
        if ((*expr)->kind == EXPR_ACTION && !finish_printa(c, *expr))
            return false;
    VEC_EACH (expr, &c->deferred)
        if ((*expr)->kind == EXPR_AGGREGATE)
            convert_keys(c, *expr);
    return true;
}
