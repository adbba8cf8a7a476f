#include "provider/derived.h"

#include <string.h>

static const struct derived_probe *definition_of(const struct provided_probe *probe)
{
    const struct derived_table *table = probe->provider->table;
    return &table->probes[probe->probe.id - table->first_id];
}

bool derived_match(struct catalog *catalog, const struct search *search, struct error *err)
{
    (void)err;
    const struct derived_table *table = search->provider->table;
    for (uint32_t i = 0; i < table->count; i++) {
        const struct derived_probe *row = &table->probes[i];
        struct probe probe = { table->first_id + i,
                               { search->provider->name, row->module, row->function, row->name } };
        /* One that can never fire is found only by name, so that its reason can be given. */
        if (row->variants || !is_glob(search->description->parts[PROBE_NAME]))
            offer_probe(catalog, search, (struct provided_probe){ probe, search->provider });
    }
    return true;
}

bool derived_signature(struct catalog *catalog, const struct provided_probe *probe,
                       struct probe_signature *signature, struct error *err)
{
    (void)catalog;
    (void)err;
    const struct derived_probe *row = definition_of(probe);
    for (unsigned i = 0; i < PROBE_MAX_ARGUMENTS && row->arguments[i].native; i++)
        signature->arguments[signature->count++] = (struct probe_argument){
            .native_name = row->arguments[i].native,
            .translated_name = row->arguments[i].translated,
            .is_known_by_arg0 = row->arguments[i].is_known_by_arg0,
            .source = row->sources ? (unsigned)(row->sources[i] - '0') : i,
        };
    return true;
}

enum outcome {
    OUTCOME_ABSENT, /* as when a module is not loaded, which is no cause for a warning */
    OUTCOME_UNUSABLE,
    OUTCOME_PLANNED,
};

static enum outcome try_variant(struct catalog *catalog, const struct variant *variant,
                                struct site *site, struct error *reason)
{
    struct hook hook;
    if (!hook_find(catalog, variant->kind, variant->hook, &hook))
        return OUTCOME_ABSENT;
    if (variant->parameters && !hook_has_parameters(catalog->arena, &hook, variant->parameters)) {
        error_set(reason, NOWHERE, 0,
                  "this kernel has %s(%s), which is not a form that dtrace knows", hook.name,
                  hook_spell_parameters(catalog->arena, &hook));
        return OUTCOME_UNUSABLE;
    }
    *site = (struct site){ .adapter = variant->adapter, .is_silent = variant->is_silent };
    return hook_plan(catalog, &hook, true, site, reason) ? OUTCOME_PLANNED : OUTCOME_UNUSABLE;
}

static bool is_planned(const site_list *sites, const struct site *silent)
{
    VEC_EACH (site, sites)
        if ((*site)->is_silent && strcmp((*site)->event.name, silent->event.name) == 0 &&
            strcmp((*site)->adapter, silent->adapter) == 0)
            return true;
    return false;
}

static const struct variant *end_of_source(const struct variant *first)
{
    const struct variant *end = first + 1;
    while (first->source && end->source && strcmp(end->source, first->source) == 0)
        end++;
    return end;
}

static enum outcome plan_source(struct catalog *catalog, const struct probe *probe,
                                const struct variant *first, site_list *sites, struct error *reason)
{
    enum outcome best = OUTCOME_ABSENT;
    struct site site;
    for (const struct variant *variant = first;
         variant < end_of_source(first) && best != OUTCOME_PLANNED; variant++) {
        enum outcome outcome = try_variant(catalog, variant, &site, reason);
        best = MAX(best, outcome);
        if (outcome == OUTCOME_PLANNED && variant->needs)
            plan_source(catalog, probe, variant->needs, sites, &(struct error){ 0 });
    }
    if (best == OUTCOME_PLANNED && !(site.is_silent && is_planned(sites, &site))) {
        struct site *added = add_site(catalog, sites, site.event);
        *added = site;
        add_to_site(catalog, added, probe, 0);
    }
    return best;
}

static const char *full_name(struct arena *arena, const struct probe *probe)
{
    const char *const *parts = probe->parts;
    return arena_printf(arena, "%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
}

/* False, with the reason, if nothing can fire the probe. */
static bool plan_probe(struct catalog *catalog, const struct provided_probe *probe,
                       site_list *sites, struct error *reason)
{
    const struct derived_probe *row = definition_of(probe);
    if (!row->variants)
        return fail(reason, NOWHERE, 0, "%s", row->absence);
    size_t before = sites->count;
    bool can_fire = false;
    VEC(const char *) losses = { 0 };
    for (const struct variant *first = row->variants; first->hook; first = end_of_source(first)) {
        enum outcome outcome = plan_source(catalog, &probe->probe, first, sites, reason);
        can_fire = can_fire || (outcome == OUTCOME_PLANNED && !first->is_silent);
        if (outcome == OUTCOME_UNUSABLE)
            VEC_PUSH(catalog->arena, &losses,
                     arena_printf(catalog->arena, "%s: %s",
                                  first->source ? first->source : first->hook, reason->text));
    }
    if (can_fire) {
        VEC_EACH (loss, &losses)
            warn_at(catalog->warner, NOWHERE, "%s goes without %s",
                    full_name(catalog->arena, &probe->probe), *loss);
        return true;
    }
    sites->count = before;
    if (!losses.count) {
        const struct variant *first = row->variants;
        while (first->is_silent)
            first++;
        error_set(reason, NOWHERE, 0, "neither the kernel nor a loaded module has %s", first->hook);
    }
    return false;
}

/* Whether a probe of the same name can fire, as io:genunix::start can where io:nfs::start cannot.
 */
static bool has_twin(const site_list *sites, const struct probe *probe)
{
    VEC_EACH (site, sites) {
        const struct probe *other = (*site)->probes.items[0].probe;
        if (provided(other)->provider == provided(probe)->provider &&
            strcmp(other->parts[PROBE_NAME], probe->parts[PROBE_NAME]) == 0)
            return true;
    }
    return false;
}

bool derived_plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                  struct error *err)
{
    if (!kernel_types_load(catalog->types, err))
        return false;
    const struct derived_table *table = provided(enabled->items[0].probe)->provider->table;
    const struct probe **wanted = NEW_ARRAY(catalog->arena, const struct probe *, table->count);
    const char **reasons = NEW_ARRAY(catalog->arena, const char *, table->count);
    VEC_EACH (one, enabled)
        wanted[one->probe->id - table->first_id] = one->probe;
    for (size_t i = 0; i < table->count; i++)
        if (wanted[i] && !plan_probe(catalog, provided(wanted[i]), sites, err))
            reasons[i] = arena_strdup(catalog->arena, err->text);

    for (size_t i = 0; i < table->count; i++) {
        if (!wanted[i] || !reasons[i])
            continue;
        bool is_twinned = has_twin(sites, wanted[i]);
        const char *text = arena_printf(catalog->arena, "%s cannot fire: %s",
                                        full_name(catalog->arena, wanted[i]), reasons[i]);
        if (provided(wanted[i])->is_named && !is_twinned && !catalog->options->zdefs)
            return fail(err, NOWHERE, 0, "%s", text);
        if (!is_twinned || catalog->options->verbose || !strstr(reasons[i], "neither the kernel"))
            warn_at(catalog->warner, NOWHERE, "%s", text);
    }
    return true;
}
