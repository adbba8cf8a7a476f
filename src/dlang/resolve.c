/*
 * From the syntax of a type to the type.
 *
 * `struct name` alone gives an incomplete type. Its definition is looked for, in the libraries and
 * then in the kernel, only when a size or a member is needed, so pointers cost no reading of BTF.
 */
#include <assert.h>
#include <string.h>

#include "dlang/checker.h"
#include "types/foreign.h"

const struct type *find_predefined_type(const char *name)
{
    for (const struct type *const *type = predefined_typedefs; *type; type++)
        if (strcmp((*type)->name, name) == 0)
            return *type;
    return NULL;
}

const char *split_module(struct compiler *c, const char *name, const char **module)
{
    static const char *const whole_kernel[] = { "", "vmlinux", "genunix", "unix", "kernel" };
    const char *backquote = strrchr(name, '`');
    *module = backquote ? arena_strndup(c->arena, name, (size_t)(backquote - name)) : NULL;
    for (size_t i = 0; i < COUNT_OF(whole_kernel) && *module; i++)
        if (strcmp(whole_kernel[i], *module) == 0)
            *module = NULL;
    return backquote ? backquote + 1 : name;
}

const struct type *find_kernel_type(struct compiler *c, enum btf_namespace space, const char *name)
{
    const char *module;
    name = split_module(c, name, &module);
    struct btf_match match;
    if (!c->host.kernel_types ||
        !kernel_types_find(c->host.kernel_types, module, space, name, &match))
        return NULL;
    c->program.names_kernel_internals |= c->context.scope == &c->script;
    return match.type;
}

const char *missing_btf_note(struct compiler *c)
{
    struct error *reason = NEW(c->arena, struct error);
    if (!c->host.kernel_types || kernel_types_load(c->host.kernel_types, reason))
        return "";
    return arena_printf(c->arena, " (%s)", reason->text);
}

static void offer_kernel_name(void *suggestion, const char *module, const char *name)
{
    (void)module;
    suggestion_offer(suggestion, name);
}

static void offer_kernel_names(struct compiler *c, enum btf_namespace space,
                               struct suggestion *suggestion)
{
    if (c->host.kernel_types && !c->is_probing)
        kernel_types_each(c->host.kernel_types, space, offer_kernel_name, suggestion);
}

static const struct type *typedef_in(const struct scope *scope, const char *name)
{
    const struct symbol *symbol = table_get_text(&scope->symbols, name);
    return symbol && symbol->kind == NAMES_TYPE ? symbol->type : NULL;
}

static const struct type *resolve_name(struct compiler *c, const char *name, struct srcpos where)
{
    assert(name);
    if (strncmp(name, "D`", 2) == 0 || strncmp(name, "C`", 2) == 0)
        name += 2;
    const struct type *type = typedef_in(c->context.scope, name);
    if (!type)
        type = find_predefined_type(name);
    if (!type)
        type = find_in_programs(c, true, name, NULL);
    if (!type && !library_load(c, LIBRARY_TYPEDEF, name, where))
        return NULL;
    if (!type)
        type = typedef_in(&c->library, name);
    if (!type)
        type = find_in_programs(c, false, name, NULL);
    if (!type)
        type = find_kernel_type(c, BTF_NAME_TYPEDEF, name);
    if (type)
        return type;

    struct suggestion suggestion = { .wanted = name };
    offer_keys(&suggestion, &c->context.scope->type_names);
    for (const struct type *const *known = predefined_typedefs; *known; known++)
        suggestion_offer(&suggestion, (*known)->name);
    suggestion_offer(&suggestion, "string");
    library_offer(c, LIBRARY_TYPEDEF, &suggestion);
    offer_kernel_names(c, BTF_NAME_TYPEDEF, &suggestion);
    return reject(c, where, "unknown type '%s'%s%s", name, did_you_mean(c, &suggestion),
                  missing_btf_note(c));
}

/* What a program only declares may be defined by the script, or elsewhere in the programs. */
static const struct type *complete_in_process(struct compiler *c, const char *tag)
{
    const struct type *defined = table_get_text(&c->script.tags, tag);
    for (int rank = 0; rank < 2 && !(defined && type_is_complete(defined)); rank++)
        defined = find_in_programs(c, rank == 0, tag, NULL);
    return defined && type_is_complete(defined) ? defined : NULL;
}

const struct type *complete_type(struct compiler *c, const struct type *type, struct srcpos where)
{
    if (!type || type_is_complete(type))
        return type;
    const char *tag = type_tag(type);
    if (!tag)
        return reject(c, where, "%s has no size and no value", spell(c, type));
    const struct type *defined = type_is_foreign(type) ? complete_in_process(c, tag) : NULL;
    if (defined)
        return defined;
    const char *name = strchr(tag, ' ') + 1;
    if (!library_load(c, LIBRARY_TAG, name, where))
        return NULL;
    defined = table_get_text(&c->library.tags, tag);
    if (defined && type_is_complete(defined))
        return defined;
    if (type_is_foreign(type))
        return reject(c, where, "the traced program only declares %s; define it in the script",
                      tag);
    enum btf_namespace space = type->kind == TYPE_STRUCT  ? BTF_NAME_STRUCT
                               : type->kind == TYPE_UNION ? BTF_NAME_UNION
                                                          : BTF_NAME_ENUM;
    defined = find_kernel_type(c, space, name);
    if (defined)
        return defined;

    struct suggestion suggestion = { .wanted = tag };
    offer_keys(&suggestion, &c->context.scope->tags);
    if (!suggestion.best) {
        suggestion.wanted = name;
        library_offer(c, LIBRARY_TAG, &suggestion);
        offer_kernel_names(c, space, &suggestion);
    }
    return reject(c, where, "%s is not defined%s%s", tag, did_you_mean(c, &suggestion),
                  missing_btf_note(c));
}

static const struct type *find_program_tag(struct compiler *c, const char *tag)
{
    if (!c->program_types.count || strchr(tag, '`'))
        return NULL;
    const struct type *type = find_in_programs(c, true, tag, NULL);
    return type || library_declares(c, LIBRARY_TAG, strchr(tag, ' ') + 1)
               ? type
               : find_in_programs(c, false, tag, NULL);
}

static const struct type *resolve_tagged(struct compiler *c, struct type_syntax *syntax)
{
    struct type *type = NULL;
    if (syntax->name)
        type = table_get_text(&c->context.scope->tags, syntax->name);
    const struct type *lent = syntax->name && !type ? find_program_tag(c, syntax->name) : NULL;
    if (lent)
        return lent;
    if (syntax->name && !type)
        type = table_get_text(&c->library.tags, syntax->name);
    if (!type) {
        type = type_declare(c->arena, syntax->kind, syntax->name);
        if (syntax->name)
            table_put_text(c->arena, &c->library.tags, syntax->name, type);
    }
    if (syntax->has_body)
        return define_tagged_type(c, syntax, type) ? type : NULL;
    if (syntax->kind == TYPE_ENUM || (syntax->name && strchr(syntax->name, '`')))
        return complete_type(c, type, syntax->where);
    return type;
}

static const struct type *resolve_array(struct compiler *c, const struct type_syntax *syntax,
                                        const struct type *element)
{
    int64_t count = 0;
    element = complete_type(c, element, syntax->where);
    if (!element ||
        (syntax->count && !check_constant(c, syntax->count, "the size of an array", &count)))
        return NULL;
    if (count < 0)
        return reject(c, syntax->where, "the size of an array cannot be negative");
    const struct type *array = type_array_of(c->arena, element, (uint64_t)count);
    return array && (uint64_t)count <= TYPE_MAX_SIZE
               ? array
               : reject(c, syntax->where, "this array is larger than the limit of 2 GiB");
}

static const struct type *resolve_derived(struct compiler *c, const struct type_syntax *syntax)
{
    assert(syntax->inner);
    const struct type *inner = resolve_type(c, syntax->inner);
    if (!inner)
        return NULL;
    size_t levels = 0;
    for (const struct type *type = inner; type; type = type->target)
        if (++levels > TYPE_MAX_NESTING)
            return reject(c, syntax->where, "this type is nested more than %d deep",
                          TYPE_MAX_NESTING);
    if (syntax->form == FORM_ARRAY)
        return resolve_array(c, syntax, inner);
    /* D calls no C function, so its parameters do not matter. */
    if (syntax->form == FORM_FUNCTION)
        return type_function(c->arena, inner, (struct member_list){ 0 });
    struct type *pointer = type_pointer_to(c->arena, inner);
    pointer->is_user = syntax->is_userland;
    return pointer;
}

static const struct type *resolve_form(struct compiler *c, struct type_syntax *syntax)
{
    switch (syntax->form) {
    case FORM_BASIC:
        return syntax->resolved;
    case FORM_STRING:
        return c->string_type;
    case FORM_NAME:
        return resolve_name(c, syntax->name, syntax->where);
    case FORM_TAGGED:
        return resolve_tagged(c, syntax);
    case FORM_POINTER:
    case FORM_ARRAY:
    case FORM_FUNCTION:
        return resolve_derived(c, syntax);
    case FORM_KEYED:
        break;
    }
    return reject(c, syntax->where, "only a variable can be an associative array");
}

const struct type *resolve_type(struct compiler *c, struct type_syntax *syntax)
{
    if (!syntax->resolved && descend(c, syntax->where)) {
        syntax->resolved = resolve_form(c, syntax);
        c->depth--;
    }
    return syntax->resolved;
}

const struct type *resolve_object_type(struct compiler *c, struct type_syntax *syntax)
{
    return complete_type(c, resolve_type(c, syntax), syntax->where);
}

static bool is_named_by_script(struct compiler *c, const struct type_syntax *syntax)
{
    while (syntax->inner)
        syntax = syntax->inner;
    const char *name = syntax->name;
    return name && (table_get_text(&c->script.tags, name) ||
                    (typedef_in(&c->script, name) && !library_declares(c, LIBRARY_TYPEDEF, name)));
}

static bool is_left_to_programs(struct compiler *c, const struct type_syntax *syntax)
{
    while (syntax->inner)
        syntax = syntax->inner;
    const struct probe *probe = c->context.clause ? c->context.clause->probe : NULL;
    if (!syntax->name || !probe || !probe->types)
        return false;
    return syntax->form == FORM_NAME
               ? !library_declares(c, LIBRARY_TYPEDEF, syntax->name)
               : !library_declares(c, LIBRARY_TAG, strchr(syntax->name, ' ') + 1);
}

/* A provider's types are the libraries' or the kernel's, unless the script defines them. */
const struct type *resolve_type_text(struct compiler *c, const char *text, struct srcpos where)
{
    struct type_syntax *syntax = table_get_text(&c->parsed_types, text);
    if (syntax)
        return syntax->resolved;
    struct context outer = enter_scope(c, &c->library, where);
    syntax = parse_type_text(c, text);
    if (syntax && (is_named_by_script(c, syntax) || is_left_to_programs(c, syntax)))
        c->context.scope = &c->script;
    const struct type *type = syntax ? resolve_type(c, syntax) : NULL;
    if (leave_scope(c, outer, type != NULL))
        table_put_text(c->arena, &c->parsed_types, text, syntax);
    return type;
}
