/* Enters declarations in the scope at hand. */
#include <inttypes.h>

#include "dlang/checker.h"

struct context enter_scope(struct compiler *c, struct scope *scope, struct srcpos where)
{
    struct context outer = c->context;
    c->context.scope = scope;
    c->context.parameters = NULL;
    if (scope == &c->library && !outer.use_site.file)
        c->context.use_site = where;
    return outer;
}

bool leave_scope(struct compiler *c, struct context outer, bool succeeded)
{
    struct srcpos use_site = c->context.use_site;
    struct error *err = c->err;
    bool leaves_library = use_site.file && !outer.use_site.file;
    if (!succeeded && leaves_library &&
        (err->line != use_site.line || err->column != use_site.column))
        error_set(err, use_site, err->cause, "%s (in %s:%u)", err->text, err->file, err->line);
    c->context = outer;
    return succeeded;
}

/* Libraries may replace one another's names. */
static bool is_new_name(struct compiler *c, const char *name, struct srcpos where)
{
    const struct scope *scope = c->context.scope;
    const struct variable_slot *slot = table_get_text(&scope->variables[SCOPE_GLOBAL], name);
    if (scope != &c->library && (table_get_text(&scope->symbols, name) || (slot && slot->variable)))
        return refuse(c, where, "'%s' is already declared", name);
    if (is_builtin_name(name))
        return refuse(c, where, "'%s' is a built-in variable, and cannot be declared", name);
    return true;
}

static struct symbol *add_symbol(struct compiler *c, enum symbol_kind kind,
                                 const struct declarator *declarator)
{
    if (!is_new_name(c, declarator->name, declarator->where))
        return NULL;
    struct symbol *symbol = NEW(c->arena, struct symbol);
    *symbol = (struct symbol){ .kind = kind, .definition = declarator, .scope = c->context.scope };
    table_put_text(c->arena, &c->context.scope->symbols, declarator->name, symbol);
    return symbol;
}

/* Gives 0 if no alignment is asked for. */
static bool check_attributes(struct compiler *c, const struct attributes *attributes,
                             struct srcpos where, uint32_t *alignment)
{
    int64_t value = 0;
    if (attributes->is_unsupported)
        return refuse(c, where,
                      "this has an attribute that changes its layout in a way that D lacks");
    if (attributes->alignment && !check_constant(c, attributes->alignment, "an alignment", &value))
        return false;
    if (value < 0 || value > (int64_t)MIB || (value & (value - 1)))
        return refuse(c, where, "an alignment must be a power of two, up to 1 MiB");
    *alignment = (uint32_t)value;
    return true;
}

static void pack_enumeration(struct type *type, struct enumerator_list enumerators)
{
    bool is_signed = false;
    for (size_t i = 0; i < enumerators.count; i++)
        is_signed |= enumerators.items[i].value < 0;
    uint64_t size = 1;
    for (size_t i = 0; i < enumerators.count; i++) {
        uint64_t value = (uint64_t)enumerators.items[i].value;
        while (type_wrap(type_integer(size, is_signed), value) != value)
            size *= 2;
    }
    type_resize_enumeration(type, size, is_signed);
}

static bool define_enumeration(struct compiler *c, const struct type_syntax *syntax,
                               struct type *type)
{
    struct enumerator *items = NEW_ARRAY(c->arena, struct enumerator, syntax->items.count);
    uint64_t next = 0;
    for (size_t i = 0; i < syntax->items.count; i++) {
        const struct declarator *item = &syntax->items.items[i];
        int64_t value = (int64_t)next;
        if (item->value && !check_constant(c, item->value, "the value of an enumerator", &value))
            return false;
        struct symbol *symbol = add_symbol(c, NAMES_ENUMERATOR, item);
        if (!symbol)
            return false;
        bool fits_int = value >= INT32_MIN && value <= INT32_MAX;
        symbol->constant =
            new_integer(c, fits_int ? &type_int : &type_long, (uint64_t)value, item->where);
        items[i] = (struct enumerator){ item->name, value };
        next = (uint64_t)value + 1;
    }
    type_define_enumerators(type, (struct enumerator_list){ items, syntax->items.count });
    if (syntax->attributes.is_packed)
        pack_enumeration(type, type_enumerators(type));
    return true;
}

static bool check_bit_field(struct compiler *c, const struct declarator *item,
                            struct member_declaration *member)
{
    int64_t width;
    if (!check_constant(c, item->value, "the width of a bit-field", &width))
        return false;
    if (!type_is_integer(member->type))
        return refuse(c, item->where, "a bit-field must be an integer, not %s",
                      spell(c, member->type));
    int64_t least = item->name ? 1 : 0;
    int64_t most = (int64_t)member->type->size * 8;
    if (width < least || width > most)
        return refuse(c, item->where, "this bit-field must be %" PRId64 " to %" PRId64 " bits wide",
                      least, most);
    member->is_bit_field = true;
    member->width_bits = (uint32_t)width;
    return true;
}

static bool check_member_declaration(struct compiler *c, const struct declarator *item,
                                     struct member_declaration *member)
{
    member->name = item->name ? item->name : "";
    member->type = resolve_object_type(c, item->type);
    if (!member->type ||
        !check_attributes(c, &item->attributes, item->where, &member->least_alignment))
        return false;
    if (item->value)
        return check_bit_field(c, item, member);
    bool is_anonymous = item->type->has_body && !item->type->name && type_is_record(member->type);
    return item->name || is_anonymous || refuse(c, item->where, "this member lacks a name");
}

static bool define_record(struct compiler *c, const struct type_syntax *syntax, struct type *type)
{
    size_t count = syntax->items.count;
    struct member_declaration *members = NEW_ARRAY(c->arena, struct member_declaration, count);
    struct table seen = { 0 };
    for (size_t i = 0; i < count; i++) {
        const struct declarator *item = &syntax->items.items[i];
        if (!check_member_declaration(c, item, &members[i]))
            return false;
        members[i].is_packed = item->attributes.is_packed || syntax->attributes.is_packed;
        members[i].most_alignment = syntax->pack_limit;
        if (item->name && table_get_text(&seen, item->name))
            return refuse(c, item->where, "the member '%s' is declared twice", item->name);
        table_put_text(c->arena, &seen, members[i].name, type);
    }
    /* One of the members may have defined the same tag. */
    if (type_is_complete(type))
        return refuse(c, syntax->where, "%s is already defined", syntax->name);
    uint32_t alignment;
    if (!check_attributes(c, &syntax->attributes, syntax->where, &alignment))
        return false;
    type->alignment = MAX(alignment, 1);
    return type_define_members(c->arena, type, members, count) ||
           refuse(c, syntax->where, "%s is larger than 2 GiB, or nested more than %d deep",
                  spell(c, type), TYPE_MAX_NESTING);
}

bool define_tagged_type(struct compiler *c, struct type_syntax *syntax, struct type *type)
{
    if (type_is_complete(type))
        return refuse(c, syntax->where, "%s is already defined", syntax->name);
    return type->kind == TYPE_ENUM ? define_enumeration(c, syntax, type)
                                   : define_record(c, syntax, type);
}

static bool declare_typedef(struct compiler *c, const struct declarator *item)
{
    const struct type *target = resolve_type(c, item->type);
    uint32_t alignment;
    if (!target || !check_attributes(c, &item->attributes, item->where, &alignment))
        return false;
    const struct symbol *earlier = table_get_text(&c->context.scope->symbols, item->name);
    if (earlier && earlier->kind == NAMES_TYPE && type_equal(earlier->type, target))
        return true;
    struct symbol *symbol = add_symbol(c, NAMES_TYPE, item);
    if (!symbol)
        return false;
    struct type *alias = type_alias(c->arena, item->name, target);
    if (alignment)
        alias->alignment = alignment;
    symbol->type = alias;
    return true;
}

static bool same_variable(const struct variable *a, const struct variable *b)
{
    bool same = type_equal(a->type, b->type) && a->keys.count == b->keys.count;
    for (size_t i = 0; same && i < a->keys.count; i++)
        same = type_equal(a->keys.items[i], b->keys.items[i]);
    return same;
}

static bool resolve_variable(struct compiler *c, const struct declarator *item,
                             struct variable *variable)
{
    struct type_syntax *syntax = item->type;
    if (syntax->form == FORM_KEYED) {
        if (!syntax->items.count)
            return refuse(c, syntax->where, "an associative array needs the type of a key");
        VEC_EACH (key, &syntax->items) {
            const struct type *type = resolve_object_type(c, key->type);
            if (!type || !is_storable(c, type, key->where))
                return false;
            VEC_PUSH(c->arena, &variable->keys, type);
        }
        syntax = syntax->inner;
    }
    variable->type = resolve_object_type(c, syntax);
    return variable->type && is_storable(c, variable->type, item->where);
}

static bool declare_variable(struct compiler *c, enum variable_scope scope,
                             const struct declarator *item)
{
    struct variable declared = { 0 };
    if (!resolve_variable(c, item, &declared))
        return false;
    struct variable_slot *slot = variable_slot_in(c, c->context.scope, scope, item->name);
    if (slot->variable)
        return same_variable(slot->variable, &declared) ||
               refuse(c, item->where, "'%s' is already declared, with another type",
                      variable_label(c, scope, item->name));
    if (scope == SCOPE_GLOBAL && !is_new_name(c, item->name, item->where))
        return false;
    if (scope == SCOPE_FIRING && declared.keys.count)
        return refuse(c, item->where, "an associative array cannot be clause-local (this->)");
    define_variable(c, slot, declared.type, item->where)->keys = declared.keys;
    return true;
}

static bool declare_translator(struct compiler *c, const struct declaration *declaration)
{
    const struct type *output = resolve_object_type(c, declaration->base);
    if (!output)
        return false;
    if (!type_is_record(output))
        return refuse(c, declaration->base->where,
                      "a translator must give a structure or union, not %s", spell(c, output));
    struct table seen = { 0 };
    VEC_EACH (item, &declaration->declarators) {
        struct member member;
        if (!find_member(c, output, item->name, item->where, &member))
            return false;
        if (table_get_text(&seen, item->name))
            return refuse(c, item->where, "the translator gives '%s' twice", item->name);
        table_put_text(c->arena, &seen, item->name, c);
    }
    struct translator *translator = NEW(c->arena, struct translator);
    *translator = (struct translator){ declaration, c->context.scope, output, NULL };
    VEC_PUSH(c->arena, &c->context.scope->translators, translator);
    return true;
}

static bool declare_item(struct compiler *c, const struct declaration *declaration,
                         const struct declarator *item)
{
    if (declaration->kind == DECLARE_TYPEDEFS)
        return declare_typedef(c, item);
    if (declaration->kind == DECLARE_INLINE)
        return add_symbol(c, NAMES_INLINE, item) != NULL;
    /* Headers that come through cpp are full of prototypes. */
    if (declaration->kind == DECLARE_EXTERNS || item->type->form == FORM_FUNCTION) {
        table_put_text(c->arena, &c->context.scope->externs, item->name, item->type);
        return true;
    }
    return declare_variable(c, declaration->scope, item);
}

bool declare(struct compiler *c, const struct declaration *declaration)
{
    if (declaration->kind == DECLARE_TRANSLATOR)
        return declare_translator(c, declaration);
    if (declaration->kind == DECLARE_PROVIDER) {
        VEC_PUSH(c->arena, &c->program.providers, declaration->provider);
        return true;
    }
    if (declaration->base && declaration->base->has_body && !resolve_type(c, declaration->base))
        return false;
    VEC_EACH (item, &declaration->declarators)
        if (!declare_item(c, declaration, item))
            return false;
    return true;
}
