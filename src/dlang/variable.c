/*
 * Variables and assignment.
 *
 * An undeclared variable takes its type from its first assignment. If a read comes first, the
 * checker visits the variable's assignments ahead of their turn, each in the setting of its own
 * clause, until one gives a type. Those that read the variable itself, such as `n = n + 1`, give
 * none; if all do, the variable is an int64_t, like one that first appears in `n++`.
 */
#include <string.h>

#include "dlang/checker.h"

const char *variable_label(struct compiler *c, enum variable_scope scope, const char *name)
{
    static const char *const prefixes[] = { "", "self->", "this->" };
    return arena_printf(c->arena, "%s%s", prefixes[scope], name);
}

struct variable_slot *variable_slot_in(struct compiler *c, struct scope *scope,
                                       enum variable_scope kind, const char *name)
{
    struct table_entry *entry = table_slot(c->arena, &scope->variables[kind], name, strlen(name));
    if (!entry->value) {
        struct variable_slot slot = { .name = name, .scope = kind };
        entry->value = arena_copy(c->arena, &slot, sizeof(slot));
    }
    return entry->value;
}

struct variable *define_variable(struct compiler *c, struct variable_slot *slot,
                                 const struct type *type, struct srcpos where)
{
    slot->variable = NEW(c->arena, struct variable);
    *slot->variable = (struct variable){
        .name = slot->name,
        .index = (uint32_t)c->program.variables.count,
        .scope = slot->scope,
        .type = type,
        .where = where,
    };
    VEC_PUSH(c->arena, &c->program.variables, slot->variable);
    return slot->variable;
}

bool is_storable(struct compiler *c, const struct type *type, struct srcpos where)
{
    if (type->kind == TYPE_STACK || type->kind == TYPE_SYMBOL)
        return refuse(c, where,
                      "a %s cannot be kept in a variable or its key; trace it, print it or use it "
                      "as the key of an aggregation",
                      type->kind == TYPE_STACK ? "stack" : "symbol");
    return type->size || refuse(c, where, "%s has no size, so it cannot be kept", spell(c, type));
}

/* The type of a variable or key that is first given this value. */
static const struct type *type_to_hold(struct compiler *c, const struct node *node)
{
    struct expr *value = prefer_string(c, check_value(c, node));
    if (value && value->type->kind == TYPE_ARRAY && !value->type->size)
        value = decay(c, value);
    return value && is_storable(c, value->type, node->where) ? value->type : NULL;
}

/* Defines the variable by one assignment, unless checking that does it first. */
static bool define_by(struct compiler *c, struct variable_slot *slot, const struct node *assignment,
                      bool ignores_value)
{
    const struct node *target = assignment->operands.items[0];
    struct variable shape = { .type = &type_int64 };
    if (target->kind == NODE_INDEX && slot->scope == SCOPE_FIRING)
        return refuse(c, target->where, "an associative array cannot be clause-local (this->)");
    for (size_t i = 1; target->kind == NODE_INDEX && i < target->operands.count; i++) {
        const struct type *key = type_to_hold(c, target->operands.items[i]);
        if (!key)
            return false;
        /* Wide, so that a constant in the first assignment does not cut later keys short. */
        VEC_PUSH(c->arena, &shape.keys, type_is_integer(key) && key->size < 8 ? &type_int64 : key);
    }
    if (!ignores_value) {
        const struct type *type = type_to_hold(c, assignment->operands.items[1]);
        if (!type)
            return false;
        if (!assignment->op || (type_is_integer(type) && type->size == 8))
            shape.type = type;
    }
    if (!slot->variable)
        define_variable(c, slot, shape.type, target->where)->keys = shape.keys;
    return true;
}

static bool define_at_site(struct compiler *c, struct variable_slot *slot,
                           const struct assignment_site *site, bool ignores_value)
{
    struct context outer = c->context;
    struct clause_state clause;
    if (site->clause) {
        clause = first_clause_state(site->clause);
        c->context = (struct context){ .scope = outer.scope, .clause = &clause };
    }
    c->context.inference_level = outer.inference_level + 1;
    c->circular = NULL;
    bool defined = define_by(c, slot, site->node, ignores_value);
    c->context = outer;
    return defined;
}

static bool infer_from_sites(struct compiler *c, struct variable_slot *slot,
                             const struct assignment_site *sites, size_t count)
{
    const struct assignment_site *circular_site = NULL;
    const struct variable_slot *awaited = NULL;
    const struct error *first_error = NULL;
    bool was_probing = c->is_probing;
    bool defined = false;
    for (size_t i = 0; i < count && !defined; i++) {
        defined = define_at_site(c, slot, &sites[i], false);
        if (!defined && c->circular == slot)
            circular_site = circular_site ? circular_site : &sites[i];
        else if (!defined && c->circular)
            awaited = c->circular;
        else if (!defined && !first_error)
            first_error = arena_copy(c->arena, c->err, sizeof(*c->err));
        c->is_probing |= first_error != NULL;
    }
    c->is_probing = was_probing;
    if (defined)
        return true;
    /* Another variable, further out, has to be settled first. */
    c->circular = awaited;
    if (awaited)
        return false;
    if (first_error) {
        *c->err = *first_error;
        return false;
    }
    return circular_site && define_at_site(c, slot, circular_site, true);
}

static bool infer(struct compiler *c, struct variable_slot *slot, struct srcpos where)
{
    if (slot->is_being_inferred) {
        c->circular = slot;
        return refuse(c, where, "the type of '%s' depends on itself; declare it",
                      variable_label(c, slot->scope, slot->name));
    }
    slot->is_being_inferred = true;
    /* With a plain assignment about, `name[i] = ...` stores through a pointer or into a string. */
    bool defined =
        slot->plain_sites.count
            ? infer_from_sites(c, slot, slot->plain_sites.items, slot->plain_sites.count)
            : infer_from_sites(c, slot, slot->keyed_sites.items, slot->keyed_sites.count);
    slot->is_being_inferred = false;
    return defined;
}

static bool check_keys(struct compiler *c, struct expr *expr, const struct node *index)
{
    const struct variable *variable = expr->variable;
    for (size_t i = 0; i < variable->keys.count; i++) {
        const struct type *type = variable->keys.items[i];
        struct expr *key = check_value(c, index->operands.items[i + 1]);
        if (!key)
            return false;
        expr->operands[i] = try_coerce(c, key, type);
        if (!expr->operands[i])
            return refuse(c, key->where, "key %zu of %s[] must be %s, not %s%s", i + 1,
                          variable_label(c, variable->scope, variable->name), spell(c, type),
                          spell(c, key->type), conversion_hint(key->type, type));
    }
    return true;
}

struct expr *check_variable(struct compiler *c, struct variable_slot *slot, const struct node *name,
                            const struct node *index, bool *took_keys)
{
    if (!slot->variable && !infer(c, slot, name->where))
        return NULL;
    const struct variable *variable = slot->variable;
    size_t count = variable->keys.count;
    struct expr *expr = new_expr(c, EXPR_VARIABLE, variable->type, name->where, count);
    expr->variable = variable;
    *took_keys = count > 0;
    if (count == 0)
        return expr;
    size_t given = index ? index->operands.count - 1 : 0;
    if (given != count)
        return reject(c, name->where, "the associative array %s[] takes %zu key%s, not %zu",
                      variable_label(c, slot->scope, slot->name), count, count == 1 ? "" : "s",
                      given);
    return check_keys(c, expr, index) ? expr : NULL;
}

/* `__arg[N] = value`, with which an adapter gives a probe its arguments. */
static struct expr *check_argument_store(struct compiler *c, const struct node *node)
{
    const struct node *target = node->operands.items[0];
    int64_t number;
    if (!check_constant(c, target->operands.items[1], "the index of __arg[]", &number))
        return NULL;
    if (node->op || target->operands.count != 2 || number < 0 || number >= PROBE_MAX_ARGUMENTS)
        return reject(c, target->where,
                      "an adapter assigns __arg[0] to __arg[%d], with =", PROBE_MAX_ARGUMENTS - 1);
    struct expr *value = cast(c, check_value(c, node->operands.items[1]), &type_int64, node->where);
    if (!value)
        return NULL;
    struct expr *place = new_expr(c, EXPR_ARGUMENT, &type_int64, target->where, 0);
    place->integer = (uint64_t)number;
    return new_binary(c, EXPR_ASSIGN, &type_int64, node->where, place, value);
}

/* Refuses names that are no variables, and defines a variable that has no type yet. */
static bool prepare_target(struct compiler *c, const struct node *node, const struct node *name)
{
    bool is_keyed = name != node->operands.items[0];
    struct meaning meaning;
    if (strchr(name->text, '`'))
        return refuse(c, name->where, "cannot assign to the kernel symbol %s", name->text);
    if (!look_up(c, name->text, name->scope, name->where, &meaning))
        return false;
    if (meaning.builtin)
        return refuse(c, name->where, "cannot assign to the built-in variable '%s'", name->text);
    if (!meaning.slot)
        return is_keyed ||
               refuse(c, name->where, "cannot assign to '%s', which is not a variable", name->text);
    struct variable_slot *slot = meaning.slot;
    return slot->variable || (is_keyed && slot->plain_sites.count) ||
           define_by(c, slot, node, false);
}

static bool is_assignable(struct compiler *c, const struct expr *place, struct srcpos where)
{
    const struct expr *root = root_of(place);
    if (root->kind == EXPR_VARIABLE)
        return true;
    if (root->kind != EXPR_DEREFERENCE || !type_is_complete(place->type))
        return refuse(c, where,
                      "only a variable, a part of one or what a pointer points to can be assigned");
    if (root->in_user_memory)
        return refuse(c, where, "cannot assign to the memory of a process; use copyout()");
    return root->operands[0]->kind != EXPR_BUILTIN ||
           refuse(c, where, "cannot assign to the kernel's memory");
}

static struct expr *check_new_value(struct compiler *c, const struct node *node,
                                    const struct expr *place)
{
    struct expr *value = check_value(c, node->operands.items[1]);
    if (value && node->op) {
        struct expr *old = new_expr(c, EXPR_OLD_VALUE, place->type, place->where, 0);
        if (!type_is_scalar(place->type))
            return reject(c, node->where,
                          "only an integer or a pointer can be changed in place, not %s",
                          spell(c, place->type));
        if (place->kind == EXPR_MEMBER && place->member.width_bits && place->member.width_bits < 32)
            old = convert(c, old, &type_int);
        value = apply_operator(c, node->op, node->where, old, value);
    }
    struct expr *converted = value ? try_coerce(c, value, place->type) : NULL;
    if (converted || !value)
        return converted;
    if (place->kind != EXPR_VARIABLE)
        return reject(c, node->where, "cannot assign %s to %s%s", spell(c, value->type),
                      spell(c, place->type), conversion_hint(value->type, place->type));
    const struct variable *variable = place->variable;
    return reject(c, node->where, "cannot assign %s to '%s', which line %u made %s%s",
                  spell(c, value->type), variable_label(c, variable->scope, variable->name),
                  variable->where.line, spell(c, place->type),
                  conversion_hint(value->type, place->type));
}

struct expr *check_assignment(struct compiler *c, const struct node *node)
{
    const struct node *target = node->operands.items[0];
    if (target->kind == NODE_AGGREGATION)
        return reject(c, target->where,
                      "an update of @%s gives no value; it must be a statement, or an arm of a ?: "
                      "that is one",
                      target->text);
    const struct node *name = target->kind == NODE_INDEX ? target->operands.items[0] : target;
    if (name->kind == NODE_NAME) {
        if (c->context.scope == &c->adapters && name != target && strcmp(name->text, "__arg") == 0)
            return check_argument_store(c, node);
        if (!prepare_target(c, node, name))
            return NULL;
    }
    struct expr *place = check_raw(c, target);
    struct expr *value =
        place && is_assignable(c, place, node->where) ? check_new_value(c, node, place) : NULL;
    if (!value)
        return NULL;
    struct expr *expr = new_binary(c, EXPR_ASSIGN, place->type, node->where, place, value);
    expr->yields_old_value = node->kind == NODE_POSTFIX;
    return expr;
}
