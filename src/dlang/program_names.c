/* The types and constants that traced programs lend to a script. */
#include "dlang/checker.h"

void note_program_types(struct compiler *c, const probe_list *probes)
{
    VEC_EACH (probe, probes) {
        struct program_types *types = (*probe)->types;
        if (!types)
            continue;
        struct table_entry *entry =
            table_slot(c->arena, &c->known_program_types, (void *)&types, sizeof(void *));
        if (!entry->value)
            VEC_PUSH(c->arena, &c->program_types, types);
        entry->value = types;
    }
}

static const struct type *ask(struct program_types *types, bool is_published, const char *name,
                              int64_t *value)
{
    if (!types || types->is_published != is_published)
        return NULL;
    return value ? types->find_enumerator(types, name, value) : types->find(types, name);
}

const struct type *find_in_programs(struct compiler *c, bool is_published, const char *name,
                                    int64_t *value)
{
    if (c->context.scope != &c->script)
        return NULL;
    const struct probe *probe = c->context.clause ? c->context.clause->probe : NULL;
    struct program_types *own = probe ? probe->types : NULL;
    const struct type *type = ask(own, is_published, name, value);
    /* In a clause of the kernel's probes, `struct file` must not become some library's. */
    if (probe && !own && !is_published && probe->id > PROBE_ID_ERROR)
        return NULL;
    VEC_EACH (types, &c->program_types)
        if (!type && *types != own)
            type = ask(*types, is_published, name, value);
    return type;
}

struct expr *find_program_constant(struct compiler *c, bool is_published, const struct node *name)
{
    int64_t value;
    const struct type *type = find_in_programs(c, is_published, name->text, &value);
    if (!type)
        return NULL;
    bool fits_int = value >= INT32_MIN && value <= INT32_MAX;
    return new_integer(c, fits_int ? &type_int : type, (uint64_t)value, name->where);
}
