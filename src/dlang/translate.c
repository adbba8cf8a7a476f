/* Finds translators, and applies them to one member or to all. */
#include <string.h>

#include "dlang/checker.h"

/* No other stage sees this kind. Such a node is the start of a struct translation. */
#define EXPR_TRANSLATION ((enum expr_kind)(EXPR_AGGREGATE + 1))

struct translation {
    struct expr expr;
    struct expr *input;
    const struct translator *translator;
    bool is_known_by_arg0;
};

bool is_translation(const struct expr *expr)
{
    return expr->kind == EXPR_TRANSLATION;
}

static const struct translator *translator_of(const struct expr *expr)
{
    return ((const struct translation *)expr)->translator;
}

enum fit {
    FITS_NOT,
    FITS_LOOSELY,
    FITS_IN_KIND,
    FITS_EXACTLY,
};

/* One whose input this kernel lacks fits nothing. */
static enum fit fit_of(struct compiler *c, struct translator *translator, struct expr *input)
{
    if (!translator->input) {
        bool was_probing = c->is_probing;
        c->is_probing = true;
        struct context outer = enter_scope(c, translator->scope, input->where);
        translator->input = resolve_object_type(c, translator->declaration->input.type);
        (void)leave_scope(c, outer, true);
        c->is_probing = was_probing;
    }
    if (!translator->input || !try_coerce(c, input, translator->input))
        return FITS_NOT;
    if (type_equal(translator->input, input->type))
        return FITS_EXACTLY;
    return translator->input->kind == input->type->kind ? FITS_IN_KIND : FITS_LOOSELY;
}

struct choice {
    const struct translator *translator;
    enum fit fit;
};

static void choose_from(struct compiler *c, const struct scope *scope, struct expr *input,
                        const struct type *output, struct choice *choice)
{
    for (size_t i = 0; i < scope->translators.count; i++) {
        struct translator *translator = scope->translators.items[i];
        enum fit fit =
            type_equal(translator->output, output) ? fit_of(c, translator, input) : FITS_NOT;
        if (fit > choice->fit)
            *choice = (struct choice){ translator, fit };
    }
}

/* A library's translators are indexed by the name under which they give their output. */
static bool load_translators(struct compiler *c, const struct type *output, struct srcpos where)
{
    const char *names[] = { output->name, type_tag(output) };
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *blank = names[i] ? strchr(names[i], ' ') : NULL;
        const char *name = blank ? blank + 1 : names[i];
        if (name && library_declares(c, LIBRARY_TRANSLATOR, name)) {
            found = true;
            if (!library_load(c, LIBRARY_TRANSLATOR, name, where))
                return false;
        }
    }
    if (!found)
        library_load_all(c, LIBRARY_TRANSLATOR, where);
    return true;
}

struct expr *translate(struct compiler *c, struct expr *input, const struct type *output,
                       struct srcpos where)
{
    bool is_pointer = output->kind == TYPE_POINTER;
    const struct type *named = is_pointer ? output->target : output;
    if (!type_is_record(named))
        return reject(c, where, "xlate gives a structure or a pointer to one, not %s",
                      spell(c, output));
    const struct type *record = complete_type(c, named, where);
    if (!record)
        return NULL;
    struct choice choice = { 0 };
    choose_from(c, c->context.scope, input, record, &choice);
    if (choice.fit != FITS_EXACTLY) {
        if (!load_translators(c, named, where))
            return NULL;
        choose_from(c, &c->library, input, record, &choice);
    }
    if (!choice.translator)
        return reject(c, where, "there is no translator from %s to %s", spell(c, input->type),
                      spell(c, named));

    struct translation *translation = NEW(c->arena, struct translation);
    const struct type *type = is_pointer ? type_pointer_to(c->arena, record) : record;
    translation->expr = *new_expr(c, EXPR_TRANSLATION, type, where, 0);
    translation->expr.operands = &translation->input;
    translation->expr.operand_count = 1;
    translation->input = try_coerce(c, input, choice.translator->input);
    translation->translator = choice.translator;
    return &translation->expr;
}

static struct expr *check_member_value(struct compiler *c, const struct declarator *item,
                                       const struct type *type, bool is_stored)
{
    struct expr *value = check_raw(c, item->value);
    if (!value || (!is_stored && is_translation(value) && type_equal(value->type, type)))
        return value;
    value = materialize(c, value);
    /* Text that is not stored in the structure need not be squeezed into its array. */
    if (value && !is_stored && is_char_array(type) && value->type->kind == TYPE_STRING)
        return value;
    return coerce(c, value, type, arena_printf(c->arena, "the translation of '%s'", item->name));
}

static struct expr *apply(struct compiler *c, const struct translator *translator,
                          const struct declarator *item, struct parameter *input,
                          struct srcpos where, struct member *stored_in)
{
    struct member member;
    if (!find_member(c, translator->output, item->name, where, &member))
        return NULL;
    if (stored_in)
        *stored_in = member;
    struct context outer = enter_scope(c, translator->scope, where);
    c->context.parameters = input;
    struct expr *value = check_member_value(c, item, member.type, stored_in != NULL);
    (void)leave_scope(c, outer, value != NULL);
    return value;
}

struct expr *translate_member(struct compiler *c, struct expr *translation, const char *name,
                              struct srcpos where)
{
    const struct translator *translator = translator_of(translation);
    const struct declaration *declaration = translator->declaration;
    VEC_EACH (item, &declaration->declarators) {
        if (strcmp(item->name, name) != 0)
            continue;
        struct parameter input;
        bind_parameter(c, &input, declaration->input.name, translation->operands[0]);
        return close_parameter(&input, apply(c, translator, item, &input, where, NULL));
    }
    struct member member;
    if (!find_member(c, translation->type, name, where, &member))
        return NULL;
    return reject(c, where, "the translator from %s to %s does not give the member '%s'",
                  spell(c, translator->input), spell(c, translation->type), name);
}

static struct expr *compose(struct compiler *c, const struct expr *translation)
{
    const struct translator *translator = translator_of(translation);
    const declarator_list *items = &translator->declaration->declarators;
    struct parameter input;
    bind_parameter(c, &input, translator->declaration->input.name, translation->operands[0]);
    struct expr *whole =
        new_expr(c, EXPR_COMPOSE, translator->output, translation->where, items->count);
    for (size_t i = 0; i < items->count; i++) {
        struct expr *part = new_expr(c, EXPR_INITIALIZE, &type_void, translation->where, 1);
        part->operands[0] =
            apply(c, translator, &items->items[i], &input, translation->where, &part->member);
        if (!part->operands[0])
            return NULL;
        whole->operands[i] = part;
    }
    return close_parameter(&input, whole);
}

struct expr *materialize(struct compiler *c, struct expr *expr)
{
    if (!expr || !is_translation(expr))
        return expr;
    if (!descend(c, expr->where))
        return NULL;
    struct expr *whole = compose(c, expr);
    c->depth--;
    return whole && expr->type->kind == TYPE_POINTER ? address_of(c, whole) : whole;
}

struct expr *known_by_arg0(struct expr *translation)
{
    if (translation)
        ((struct translation *)translation)->is_known_by_arg0 = true;
    return translation;
}

struct expr *as_operand(struct compiler *c, struct expr *expr)
{
    if (expr && is_translation(expr) && expr->type->kind == TYPE_POINTER &&
        ((struct translation *)expr)->is_known_by_arg0)
        return convert(c, new_expr(c, EXPR_ARGUMENT, &type_int64, expr->where, 0),
                       &type_void_pointer);
    if (expr && is_translation(expr) && expr->type->kind == TYPE_POINTER &&
        type_is_scalar(expr->operands[0]->type))
        return convert(c, expr->operands[0], &type_void_pointer);
    return materialize(c, expr);
}
