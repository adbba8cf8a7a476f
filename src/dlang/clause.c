/* Clauses: their statements, and the types of args[] for each of their probes. */
#include <inttypes.h>
#include <string.h>

#include "dlang/checker.h"
#include "types/foreign.h"

static struct expr *check_statement(struct compiler *c, const struct node *node);

static struct expr *check_block(struct compiler *c, const struct node *node)
{
    struct expr *block = new_expr(c, EXPR_SEQUENCE, &type_void, node->where, node->operands.count);
    block->operand_count = 0;
    VEC_EACH (statement, &node->operands)
        if (!append_operand(block, check_statement(c, *statement)))
            return NULL;
    return block;
}

static struct expr *check_choice(struct compiler *c, const struct node *node)
{
    const struct node *const *operands = node->operands.items;
    size_t count = node->operands.count;
    struct expr *condition = check_condition(c, operands[0]);
    if (!condition)
        return NULL;
    if (condition->kind == EXPR_INTEGER) {
        size_t live = condition->integer ? 1 : 2;
        return live < count ? check_statement(c, operands[live])
                            : new_expr(c, EXPR_SEQUENCE, &type_void, node->where, 0);
    }
    struct expr *choice = new_expr(c, EXPR_CONDITIONAL, &type_void, node->where, count);
    choice->operands[0] = condition;
    /* One arm does not follow the other, but what comes next follows both. */
    struct clause_state *clause = c->context.clause;
    unsigned before = clause->history;
    unsigned after = before;
    for (size_t i = 1; i < count; i++) {
        clause->history = before;
        choice->operands[i] = check_statement(c, operands[i]);
        if (!choice->operands[i])
            return NULL;
        after |= clause->history;
    }
    clause->history = after;
    return choice;
}

static struct expr *check_statement_kind(struct compiler *c, const struct node *node)
{
    if (node->kind == NODE_LIST)
        return check_block(c, node);
    if (node->kind == NODE_CONDITIONAL)
        return check_choice(c, node);
    if (node->kind == NODE_CALL)
        return as_operand(c, check_call(c, node, true));
    if ((node->kind == NODE_ASSIGN || node->kind == NODE_POSTFIX) &&
        node->operands.items[0]->kind == NODE_AGGREGATION)
        return check_aggregate(c, node);
    return as_operand(c, check_raw(c, node));
}

static struct expr *check_statement(struct compiler *c, const struct node *node)
{
    if (!descend(c, node->where))
        return NULL;
    struct expr *expr = check_statement_kind(c, node);
    c->depth--;
    return expr;
}

static const char *probe_label(struct compiler *c, const struct probe *probe)
{
    return arena_printf(c->arena, "%s:%s:%s:%s", probe->parts[PROBE_PROVIDER],
                        probe->parts[PROBE_MODULE], probe->parts[PROBE_FUNCTION],
                        probe->parts[PROBE_NAME]);
}

static bool ask_signature(struct compiler *c, const struct probe *probe, struct srcpos where,
                          struct probe_signature *signature)
{
    *signature = (struct probe_signature){ 0 };
    if (!c->host.probe_signature ||
        c->host.probe_signature(c->host.context, probe, signature, c->err))
        return true;
    if (!c->err->file[0])
        error_set(c->err, where, c->err->cause, "%s", c->err->text);
    return false;
}

/* Puts a float or a structure together from the raw arguments that hold its bytes. */
static struct expr *assemble_argument(struct compiler *c, const struct type *type, unsigned source,
                                      struct srcpos where)
{
    struct expr *whole = new_expr(c, EXPR_COMPOSE, type, where, type->size / 8 + 3);
    whole->operand_count = 0;
    for (uint64_t at = 0, size = 8; at < type->size; at += size) {
        while (size > type->size - at)
            size /= 2;
        struct expr *word = new_expr(c, EXPR_ARGUMENT, &type_int64, where, 0);
        word->integer = source + at / 8;
        word = new_arithmetic(c, OP_SHIFT_RIGHT, where, word,
                              new_integer(c, &type_int64, at % 8 * 8, where));
        struct expr *part =
            new_unary(c, EXPR_INITIALIZE, &type_void, convert(c, word, type_integer(size, false)));
        part->member = (struct member){ "", part->operands[0]->type, at * 8 };
        append_operand(whole, part);
    }
    return whole;
}

static struct expr *typed_argument(struct compiler *c, const struct probe_argument *argument,
                                   struct srcpos where)
{
    if (argument->unreadable)
        return reject(c, where, "%s", argument->unreadable);
    const struct type *native = argument->native;
    if (!native)
        native = argument->native_name ? resolve_type_text(c, argument->native_name, where)
                                       : &type_int64;
    if (!native)
        return NULL;
    const struct probe *probe = c->context.clause->probe;
    if (probe && probe->types && !type_is_scalar(native) && native->kind != TYPE_STRING &&
        native->size && argument->source + (native->size + 7) / 8 <= PROBE_MAX_ARGUMENTS)
        return assemble_argument(c, native, argument->source, where);
    if (!type_is_scalar(native) && native->kind != TYPE_STRING)
        return reject(c, where, "this argument is %s, which cannot be read from a register",
                      spell(c, native));
    struct expr *value = new_expr(c, EXPR_ARGUMENT, &type_int64, where, 0);
    value->integer = argument->source;
    /* The rest of a register that holds a narrow argument is garbage, even for a _Bool. */
    if (type_is_char(native))
        value = convert(c, value, type_integer(1, native->is_signed));
    value = convert(c, value, native);
    if (!argument->translated_name)
        return value;
    const struct type *translated = resolve_type_text(c, argument->translated_name, where);
    if (!translated)
        return NULL;
    const struct type *record = translated->kind == TYPE_POINTER ? translated->target : translated;
    if (argument->is_known_by_arg0)
        return known_by_arg0(translate(c, value, translated, where));
    if (type_is_record(record) && !type_equal(native, translated))
        return translate(c, value, translated, where);
    return cast(c, value, translated, where);
}

static const struct probe_signature *signature_in_hand(struct compiler *c, struct srcpos where)
{
    struct clause_state *clause = c->context.clause;
    if (!clause->signature) {
        struct probe_signature *signature = NEW(c->arena, struct probe_signature);
        if (ask_signature(c, clause->probe, where, signature))
            clause->signature = signature;
    }
    return clause->signature;
}

struct expr *check_probe_argument(struct compiler *c, const struct node *index)
{
    struct clause_state *clause = c->context.clause;
    struct srcpos where = index->where;
    int64_t number;
    if (!clause)
        return reject(c, where, "args[] has a meaning only in a clause");
    if (!check_constant(c, index, "the index of args[]", &number))
        return NULL;
    if (number < 0 || number >= PROBE_MAX_ARGUMENTS)
        return reject(c, where, "the index of args[] must be from 0 to %d",
                      PROBE_MAX_ARGUMENTS - 1);
    clause->used_arguments |= UINT32_C(1) << number;
    c->argument_uses++;
    if (!clause->probe && !clause->signature)
        return typed_argument(c, &(struct probe_argument){ .source = (unsigned)number }, where);
    const struct probe_signature *signature = signature_in_hand(c, where);
    if (!signature)
        return NULL;
    if ((size_t)number >= signature->count)
        return reject(c, where, "there is no args[%" PRId64 "]: %s has %zu typed argument%s",
                      number, clause->probe ? probe_label(c, clause->probe) : "the event",
                      signature->count, signature->count == 1 ? "" : "s");
    return typed_argument(c, &signature->arguments[number], where);
}

struct clause_state first_clause_state(const struct clause_syntax *syntax)
{
    return (struct clause_state){
        .syntax = syntax,
        .probe = syntax->probes.count ? syntax->probes.items[0] : NULL,
        .signature = syntax->event,
    };
}

static bool has_default_action(const struct expr *body)
{
    const struct expr *only = body->operand_count == 1 ? body->operands[0] : NULL;
    return body->operand_count == 0 ||
           (only && only->kind == EXPR_ACTION && only->action->kind == ACTION_SPECULATE);
}

static struct clause *check_once(struct compiler *c, struct clause_state *state)
{
    const struct clause_syntax *syntax = state->syntax;
    struct clause *clause = NEW(c->arena, struct clause);
    clause->where = syntax->where;
    c->context.clause = state;
    if (syntax->predicate)
        clause->predicate = check_condition(c, syntax->predicate);
    if (!syntax->predicate || clause->predicate)
        clause->body = check_block(c, syntax->body);
    c->context.clause = NULL;
    if (!clause->body)
        return NULL;
    clause->has_default_action = has_default_action(clause->body);
    return clause;
}

static void add_clause(struct compiler *c, const struct clause_syntax *syntax,
                       struct clause *clause, probe_list probes)
{
    VEC_EACH (located, &syntax->descriptions)
        VEC_PUSH(c->arena, &clause->descriptions, &located->description);
    clause->index = (uint32_t)c->program.clauses.count;
    clause->probes = probes;
    VEC_PUSH(c->arena, &c->program.clauses, clause);
}

/* Programs, and even two source files of one, may give one name to different types. */
static uint64_t identity_in_program(const struct type *type)
{
    while (type && type->target)
        type = type->target;
    return type && type_is_foreign(type) ? type_identity(type) : 0;
}

/* Text that is equal for probes whose chosen arguments are checked alike. */
static const char *describe_arguments(struct arena *arena, const struct probe_signature *signature,
                                      uint32_t chosen)
{
    const char *text = "";
    for (size_t i = 0; i < signature->count; i++) {
        const struct probe_argument *argument = &signature->arguments[i];
        if (!(chosen >> i & 1))
            continue;
        const char *native =
            argument->native ? type_spell(arena, argument->native) : argument->native_name;
        text = arena_printf(arena, "%s%zu=%u %s:%s %lx %d;", text, i, argument->source,
                            native ? native : "",
                            argument->translated_name ? argument->translated_name : "",
                            identity_in_program(argument->native), argument->unreadable != NULL);
    }
    return text;
}

bool clause_fits(const struct clause *clause, const struct probe_signature *signature)
{
    AUTO_ARENA struct arena scratch = { 0 };
    return strcmp(clause->argument_shape,
                  describe_arguments(&scratch, signature, clause->typed_arguments)) == 0;
}

typedef VEC(probe_list *) probe_groups;

static bool group_probes(struct compiler *c, const probe_list *probes, uint32_t chosen,
                         struct srcpos where, probe_groups *groups)
{
    AUTO_ARENA struct arena scratch = { 0 };
    struct table by_description = { 0 };
    VEC_EACH (probe, probes) {
        struct probe_signature signature;
        if (!ask_signature(c, *probe, where, &signature))
            return false;
        const char *description = arena_printf(&scratch, "%p %s", (void *)(*probe)->types,
                                               describe_arguments(&scratch, &signature, chosen));
        probe_list *group = table_get_text(&by_description, description);
        if (!group) {
            group = NEW(c->arena, probe_list);
            table_put_text(&scratch, &by_description, description, group);
            VEC_PUSH(c->arena, groups, group);
        }
        VEC_PUSH(c->arena, group, *probe);
    }
    return true;
}

/*
 * The probes agree about the `agreed` arguments. Which others matter shows only by checking the
 * clause, so it is checked for the first probe, and again for each group that differs from that.
 */
static bool check_for_probes(struct compiler *c, const struct clause_syntax *syntax,
                             probe_list probes, uint32_t agreed)
{
    struct clause_state state = { .syntax = syntax, .probe = probes.items[0] };
    size_t steps_before = c->steps;
    struct clause *clause = check_once(c, &state);
    if (!clause && state.used_arguments && syntax->probes.count > 1)
        return error_wrap(c->err, "for %s", probe_label(c, state.probe));
    if (!clause)
        return false;
    uint32_t chosen = agreed | state.used_arguments;
    probe_groups groups = { 0 };
    if (chosen != agreed && !group_probes(c, &probes, chosen, syntax->where, &groups))
        return false;
    clause->typed_arguments = state.used_arguments;
    if (state.used_arguments && state.signature)
        clause->argument_shape =
            describe_arguments(c->arena, state.signature, state.used_arguments);
    add_clause(c, syntax, clause, groups.count ? *groups.items[0] : probes);
    for (size_t i = 1; i < groups.count; i++) {
        c->steps = steps_before;
        if (!check_for_probes(c, syntax, *groups.items[i], chosen))
            return false;
    }
    return true;
}

bool check_clause(struct compiler *c, const struct clause_syntax *syntax)
{
    if (syntax->probes.count)
        return check_for_probes(c, syntax, syntax->probes, 0);
    struct clause_state state = first_clause_state(syntax);
    struct clause *clause = check_once(c, &state);
    if (!clause && !state.used_arguments)
        return false;
    /* With no probe, args[] has no types to check against; but the clause will never run. */
    if (!clause) {
        clause = NEW(c->arena, struct clause);
        clause->where = syntax->where;
        clause->lacks_types = true;
        clause->body = new_expr(c, EXPR_SEQUENCE, &type_void, syntax->where, 0);
    }
    add_clause(c, syntax, clause, syntax->probes);
    return true;
}

struct clause *check_adapter(struct compiler *c, const struct clause_syntax *syntax)
{
    struct clause_state state = first_clause_state(syntax);
    struct clause *clause = check_once(c, &state);
    if (clause)
        clause->has_default_action = false;
    return clause;
}
