/*
 * Providers that are only tables: each probe lists the kernel's hooks that can supply it.
 *
 * The kernel's version is never consulted. Rows with one `source` are variants of each other, and
 * the first whose hook exists, has the expected parameters and can be attached to is used. Each
 * source of a probe fires it. Sites that share a hook run in the order of the tables.
 */
#pragma once

#include "provider/hooks.h"

struct variant {
    const char *source; /* such as "NFS reads"; NULL makes the row a source by itself */
    enum hook_kind kind;
    const char *hook;
    const char *parameters; /* as hook_has_parameters() takes them; NULL accepts any */
    const char *adapter;    /* if it sets no __arg[], the probe gets the hook's own arguments */
    /* It keeps state for other rows and fires nothing. Probes that list the same one share it. */
    bool is_silent;
    const struct variant *needs; /* a silent source that is wanted only if this row is chosen */
};

struct derived_probe {
    const char *module, *function, *name;
    /* `source` is filled in: element i of args[] is __arg[i], unless `sources` says otherwise. */
    struct derived_argument {
        const char *native, *translated; /* type names; the list ends at a NULL native */
        bool is_known_by_arg0;
    } arguments[PROBE_MAX_ARGUMENTS];
    const char *sources;            /* a digit for each argument, or NULL */
    const struct variant *variants; /* ends with a row whose hook is NULL */
    const char *absence;            /* why, if no kernel can supply it and there are no variants */
};

struct derived_table {
    uint32_t first_id;
    const struct derived_probe *probes;
    size_t count;
};

bool derived_match(struct catalog *catalog, const struct search *search, struct error *err);
bool derived_signature(struct catalog *catalog, const struct provided_probe *probe,
                       struct probe_signature *signature, struct error *err);
bool derived_plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                  struct error *err);

/* Defines NAME_provider. */
#define DERIVED_PROVIDER(name, first_id, probes)                                             \
    static const struct derived_table name##_table = { first_id, probes, COUNT_OF(probes) }; \
    const struct provider name##_provider = { #name, derived_match, derived_signature,       \
                                              derived_plan, &name##_table }
