/*
 * What flows where: which values may hold traced bytes, and which variables a clause touches.
 *
 * Each assignment adds edges from the variables that it reads to the one that it writes. Being
 * traced then spreads along the edges, from the variables that are given traced data directly or
 * whose address is taken, in time linear in the size of the program.
 */
#include <string.h>

#include "dlang/checker.h"

struct variable_flow {
    variable_set feeds;
    bool is_traced;
    uint32_t last_reader, last_writer; /* clause serial numbers, so that sets have no repeats */
};

struct flow {
    struct compiler *c;
    struct arena *scratch;
    struct variable_flow *variables;
    variable_set unspread;
    struct clause *clause;
    uint32_t serial;
};

enum origin {
    FROM_SCRIPT,
    FROM_OPERANDS,
    FROM_SYSTEM,
};

static enum origin origin_of(const struct expr *expr)
{
    switch (expr->kind) {
    case EXPR_INTEGER:
    case EXPR_STRING:
    case EXPR_OLD_VALUE: /* it adds nothing that the place did not hold */
        return FROM_SCRIPT;
    case EXPR_BUILTIN:
    case EXPR_ARGUMENT:
    case EXPR_DEREFERENCE:
    case EXPR_ADDRESS:
    case EXPR_BOUND:
        return FROM_SYSTEM;
    case EXPR_CONVERT: {
        const struct expr *from = expr->operands[0];
        bool reads_memory = expr->type->kind == TYPE_STRING && type_is_scalar(from->type);
        return reads_memory && !is_zero(from) ? FROM_SYSTEM : FROM_OPERANDS;
    }
    case EXPR_CALL: {
        enum subroutine subroutine = expr->subroutine;
        bool is_pure =
            subroutine >= SUBR_STRLEN && subroutine <= SUBR_SWAP_BYTES && subroutine != SUBR_STRTOK;
        return is_pure ? FROM_OPERANDS : FROM_SYSTEM;
    }
    default:
        return FROM_OPERANDS;
    }
}

/* The condition of ?: and all but the last of a sequence choose the value, but are not in it. */
static size_t first_contributor(const struct expr *expr)
{
    if (expr->kind == EXPR_SEQUENCE || expr->kind == EXPR_BIND)
        return expr->operand_count ? expr->operand_count - 1 : 0;
    return expr->kind == EXPR_CONDITIONAL;
}

static void taint(struct flow *flow, uint32_t index)
{
    if (flow->variables[index].is_traced)
        return;
    flow->variables[index].is_traced = true;
    VEC_PUSH(flow->scratch, &flow->unspread, index);
}

static void add_edges(struct flow *flow, const struct expr *value, uint32_t target)
{
    enum origin origin = origin_of(value);
    if (value->kind == EXPR_VARIABLE)
        VEC_PUSH(flow->scratch, &flow->variables[value->variable->index].feeds, target);
    else if (value->kind == EXPR_ASSIGN)
        add_edges(flow, value->operands[0], target);
    else if (origin == FROM_SYSTEM)
        taint(flow, target);
    else
        for (size_t i = first_contributor(value); i < value->operand_count; i++)
            add_edges(flow, value->operands[i], target);
}

/* Whether operand 0 may be written through the pointer that this gives. */
static bool exposes_operand(const struct expr *expr)
{
    return expr->kind == EXPR_ADDRESS ||
           (expr->kind == EXPR_CONVERT && type_is_scalar(expr->type) &&
            expr->operands[0]->type->kind == TYPE_STRING);
}

static void note_use(struct flow *flow, const struct variable *variable, bool is_write)
{
    struct variable_flow *state = &flow->variables[variable->index];
    uint32_t *last = is_write ? &state->last_writer : &state->last_reader;
    variable_set *set = is_write ? &flow->clause->writes : &flow->clause->reads;
    if (*last != flow->serial)
        VEC_PUSH(flow->c->arena, set, variable->index);
    *last = flow->serial;
}

/* The address of `c ? a : b` may be that of either variable. */
static void expose(struct flow *flow, const struct expr *place)
{
    if (place->kind == EXPR_VARIABLE) {
        taint(flow, place->variable->index);
        note_use(flow, place->variable, true);
    } else if (place->kind != EXPR_DEREFERENCE && place->kind != EXPR_CALL) {
        for (size_t i = 0; i < place->operand_count; i++)
            if (!type_is_scalar(place->operands[i]->type))
                expose(flow, place->operands[i]);
    }
}

static bool reads_old_value(const struct expr *value)
{
    while (value->kind == EXPR_CONVERT || value->kind == EXPR_ARITHMETIC ||
           value->kind == EXPR_COMPARE)
        value = value->operands[0];
    return value->kind == EXPR_OLD_VALUE;
}

/* `stored` is the variable that an enclosing assignment overwrites without reading. */
static bool survey(struct flow *flow, const struct expr *expr, const struct expr *stored,
                   unsigned height)
{
    if (height > MAX_TREE_HEIGHT)
        return refuse(flow->c, expr->where, "this is nested too deeply once inlines are expanded");
    if (expr->kind == EXPR_VARIABLE && expr != stored)
        note_use(flow, expr->variable, false);
    const struct expr *root = expr->kind == EXPR_ASSIGN ? root_of(expr->operands[0]) : NULL;
    if (root)
        stored = reads_old_value(expr->operands[1]) ? NULL : root;
    for (size_t i = 0; i < expr->operand_count; i++)
        if (!survey(flow, expr->operands[i], stored, height + 1))
            return false;
    if (exposes_operand(expr))
        expose(flow, expr->operands[0]);
    if (root && root->kind == EXPR_VARIABLE) {
        note_use(flow, root->variable, true);
        add_edges(flow, expr->operands[1], root->variable->index);
    }
    return true;
}

static bool survey_clause(struct flow *flow, struct clause *clause)
{
    flow->clause = clause;
    flow->serial++;
    return (!clause->predicate || survey(flow, clause->predicate, NULL, 0)) &&
           survey(flow, clause->body, NULL, 0);
}

static void spread(struct flow *flow)
{
    while (flow->unspread.count) {
        uint32_t index = flow->unspread.items[--flow->unspread.count];
        VEC_EACH (fed, &flow->variables[index].feeds)
            taint(flow, *fed);
    }
}

static void mark(struct flow *flow, struct expr *expr, const struct expr *place)
{
    struct compiler *c = flow->c;
    for (size_t i = 0; i < expr->operand_count; i++)
        mark(flow, expr->operands[i], expr->kind == EXPR_ASSIGN && i ? expr->operands[0] : place);
    if (expr->kind == EXPR_VARIABLE) {
        expr->is_traced = flow->variables[expr->variable->index].is_traced;
    } else if (expr->kind == EXPR_BOUND) {
        expr->is_traced = expr->binding->operands[0]->is_traced;
    } else if (expr->kind == EXPR_OLD_VALUE) {
        expr->is_traced = !place || place->is_traced;
    } else {
        expr->is_traced = origin_of(expr) == FROM_SYSTEM;
        for (size_t i = first_contributor(expr); i < expr->operand_count; i++)
            expr->is_traced |= expr->operands[i]->is_traced;
    }
    size_t room = c->string_type->size - 1;
    if (expr->kind == EXPR_STRING && strnlen(expr->text, room + 1) > room)
        expr->text = arena_strndup(c->arena, expr->text, room);
    if (expr->kind == EXPR_ACTION && expr->action->kind == ACTION_SYSTEM)
        warn_of_injection(c, expr);
}

static void taint_scope(struct flow *flow, const struct scope *scope)
{
    for (size_t kind = 0; kind < SCOPE_COUNT; kind++) {
        for (size_t i = 0; i < scope->variables[kind].capacity; i++) {
            const struct variable_slot *slot = scope->variables[kind].entries[i].value;
            if (slot && slot->variable)
                taint(flow, slot->variable->index);
        }
    }
}

static bool analyse(struct compiler *c, struct clause *const *clauses, size_t count)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct flow flow = {
        .c = c,
        .scratch = &scratch,
        .variables = NEW_ARRAY(&scratch, struct variable_flow, c->program.variables.count),
    };
    /* Adapters come later and one at a time, so what they may assign cannot be known. */
    taint_scope(&flow, &c->library);
    taint_scope(&flow, &c->adapters);
    for (size_t i = 0; i < count; i++)
        if (!survey_clause(&flow, clauses[i]))
            return false;
    spread(&flow);
    for (size_t i = 0; i < count; i++) {
        if (clauses[i]->predicate)
            mark(&flow, clauses[i]->predicate, NULL);
        mark(&flow, clauses[i]->body, NULL);
    }
    return true;
}

bool analyse_program(struct compiler *c)
{
    return analyse(c, c->program.clauses.items, c->program.clauses.count);
}

bool analyse_adapter(struct compiler *c, struct clause *clause)
{
    return analyse(c, &clause, 1);
}
