/* Checks a provider file, for dtrace -h and -G. */
#include <string.h>

#include "dlang/checker.h"

/*
 * Provider files often name the program's types without declaring them. A pointer to such a type is
 * opaque, and a value of one is passed as a long.
 */
static void stand_in_for_unknown(struct compiler *c, struct type_syntax *syntax,
                                 const struct probe_definition *probe)
{
    struct type_syntax *base = syntax;
    while (base->inner)
        base = base->inner;
    c->is_probing = true;
    bool is_known = resolve_type(c, base) != NULL;
    c->is_probing = false;
    if (is_known || base->has_body)
        return;
    if (base->form == FORM_TAGGED) {
        base->resolved = &type_int; /* an enumeration, since other tags always resolve */
    } else if (base != syntax) {
        base->resolved =
            type_alias(c->arena, base->name, type_declare(c->arena, TYPE_STRUCT, NULL));
    } else {
        base->resolved = &type_long;
        warn_at(c->host.warner, probe->where,
                "%s is not declared, so probe '%s' passes it as a long", base->name, probe->name);
    }
}

static const struct type *resolve_argument(struct compiler *c, struct type_syntax *syntax,
                                           const struct probe_definition *probe)
{
    stand_in_for_unknown(c, syntax, probe);
    if (syntax->form == FORM_ARRAY)
        syntax->form = FORM_POINTER;
    const struct type *type = resolve_type(c, syntax);
    if (!type)
        return NULL;
    if (type->kind == TYPE_STRING)
        return &type_char_pointer;
    if (type->kind == TYPE_ARRAY || type->kind == TYPE_FUNCTION)
        return type_pointer_to(c->arena, type->kind == TYPE_ARRAY ? type->target : type);
    if ((type_is_scalar(type) || type->kind == TYPE_FLOAT) && type->size && type->size <= 8)
        return type;
    return reject(c, syntax->where, "a probe cannot take %s by value%s", spell(c, type),
                  type->kind == TYPE_VOID ? "" : "; pass a pointer to it");
}

static bool resolve_provider(struct compiler *c, struct provider_definition *provider)
{
    VEC_EACH (probe, &provider->probes)
        VEC_EACH (syntax, &probe->native_syntax) {
            const struct type *type = resolve_argument(c, *syntax, probe);
            if (!type)
                return false;
            VEC_PUSH(c->arena, &probe->arguments, type);
        }
    return true;
}

static bool is_from_system(struct srcpos where)
{
    return where.file && (strncmp(where.file, "/usr/include/", strlen("/usr/include/")) == 0 ||
                          strncmp(where.file, "/usr/lib/", strlen("/usr/lib/")) == 0);
}

void warn_of_lost_type(struct compiler *c, struct srcpos where)
{
    if (!is_from_system(where))
        warn_at(c->host.warner, where, "scripts will not know this type: line %u: %s", c->err->line,
                c->err->text);
}

static void collect_types(struct compiler *c, const struct declaration *declaration,
                          struct provider_file *file)
{
    if (is_from_system(declaration->where))
        return;
    if (declaration->base && declaration->base->has_body && declaration->base->resolved)
        VEC_PUSH(c->arena, &file->types, declaration->base->resolved);
    VEC_EACH (item, &declaration->declarators) {
        const struct symbol *symbol = table_get_text(&c->script.symbols, item->name);
        if (declaration->kind == DECLARE_TYPEDEFS && symbol && symbol->kind == NAMES_TYPE)
            VEC_PUSH(c->arena, &file->types, symbol->type);
    }
}

bool compiler_check_providers(struct compiler *c, struct provider_file *file, struct error *err)
{
    c->err = err;
    *file = (struct provider_file){ 0 };
    if (!declare_all(c))
        return false;
    VEC_EACH (declaration, &c->declarations) {
        struct provider_definition *provider = (*declaration)->provider;
        collect_types(c, *declaration, file);
        if (provider && !resolve_provider(c, provider))
            return false;
        if (provider)
            VEC_PUSH(c->arena, &file->providers, provider);
    }
    VEC_EACH (clause, &c->clauses)
        if (strcmp((*clause)->descriptions.items[0].description.parts[PROBE_MODULE], "helper") == 0)
            warn_at(c->host.warner, (*clause)->where,
                    "ustack helpers are not supported, so this one is left out");
    return true;
}
