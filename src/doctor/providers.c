/* Asks each provider for all its probes, and reports whatever it says that it cannot supply. */
#include "base/table.h"
#include "doctor/patient.h"
#include "provider/catalog.h"

struct complaints {
    struct arena *arena;
    VEC(const char *) lines;
};

static void note(void *context, const struct error *warning)
{
    struct complaints *complaints = context;
    VEC_PUSH(complaints->arena, &complaints->lines, arena_strdup(complaints->arena, warning->text));
}

/* Gives how many of the probes have a site. */
static size_t count_usable(struct catalog *catalog, const probe_list *probes,
                           struct complaints *complaints)
{
    enabled_list enabled = { 0 };
    site_list sites = { 0 };
    struct error err;
    VEC_EACH (probe, probes)
        VEC_PUSH(complaints->arena, &enabled, (struct enabled_probe){ *probe });
    if (!catalog_plan(catalog, &enabled, &sites, &err)) {
        note(complaints, &err);
        return 0;
    }
    struct table usable = { 0 };
    VEC_EACH (site, &sites)
        VEC_EACH (one, &(*site)->probes)
            table_slot(complaints->arena, &usable, &one->probe->id, sizeof(one->probe->id));
    return usable.count;
}

static void report_provider(struct patient *patient, struct catalog *catalog, const char *name,
                            struct complaints *complaints)
{
    struct probe_description everything = { { name, "", "", "" }, name };
    probe_list probes = { 0 };
    struct error err;
    complaints->lines.count = 0;
    if (!catalog_match(catalog, &everything, NOWHERE, &probes, &err))
        note(complaints, &err);
    size_t usable = catalog_lists_unusable_probes(name) ? count_usable(catalog, &probes, complaints)
                                                        : probes.count;
    const char *verdict = complaints->lines.count ? "partly" : "yes";
    const char *amount = usable == probes.count ? arena_printf(patient->arena, "%zu probes", usable)
                                                : arena_printf(patient->arena, "%zu of %zu probes",
                                                               usable, probes.count);
    (void)fprintf(patient->out, REPORT_ROW, usable ? verdict : "no", name, amount);
    VEC_EACH (line, &complaints->lines)
        (void)fprintf(patient->out, REPORT_NOTE, *line);
}

void report_providers(struct patient *patient)
{
    struct options options = options_default();
    struct complaints complaints = { patient->arena };
    options.zdefs = true;
    options.verbose = true;
    struct catalog *catalog = catalog_open(patient->arena, patient->types, &options,
                                           (struct warner){ note, &complaints });
    for (size_t i = 0; catalog_provider_name(i); i++)
        report_provider(patient, catalog, catalog_provider_name(i), &complaints);
    catalog_close(catalog);
}
