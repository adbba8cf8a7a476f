#include "provider/recorded.h"

#include <string.h>

#include "provider/derived.h"

#define TASK "struct __recorded_task *"

struct site *add_recorded_site(struct catalog *catalog, site_list *sites, enum script_source source)
{
    struct site *site = add_site(catalog, sites, (struct event){ EVENT_REQUEST, "the recording" });
    site->source = source;
    site->access.selector.kind = SOURCE_COOKIE;
    for (size_t i = 0; i < SCRIPT_ARGUMENTS; i++)
        site->access.arguments[i] =
            (struct value_source){ SOURCE_CONTEXT,
                                   (uint16_t)offsetof(struct script_firing, arguments[i]) };
    return site;
}

void plan_in_order(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                   enum script_source source)
{
    struct site *site = add_recorded_site(catalog, sites, source);
    for (uint32_t i = 0; i < enabled->count; i++)
        add_to_site(catalog, site, enabled->items[i].probe, i);
}

/* LIFE_PROBE_COUNT if a recording does not show it. */
static enum life_probe life_probe_of(const struct probe *probe)
{
    static const char *const names[] = {
#define X(name, text) text,
        LIFE_PROBES(X)
#undef X
    };
    enum life_probe found = 0;
    while (found < LIFE_PROBE_COUNT && strcmp(names[found], probe->parts[PROBE_NAME]) != 0)
        found++;
    return found;
}

static bool match_proc(struct catalog *catalog, const struct search *search, struct error *err)
{
    (void)err;
    const struct derived_table *table = proc_provider.table;
    for (uint32_t i = 0; i < table->count; i++) {
        const struct derived_probe *row = &table->probes[i];
        struct probe probe = { table->first_id + i,
                               { "proc", row->module, row->function, row->name } };
        if (life_probe_of(&probe) < LIFE_PROBE_COUNT)
            offer_probe(catalog, search, (struct provided_probe){ probe, search->provider });
    }
    return true;
}

static bool proc_signature(struct catalog *catalog, const struct provided_probe *probe,
                           struct probe_signature *signature, struct error *err)
{
    struct provided_probe live = { probe->probe, &proc_provider };
    if (!derived_signature(catalog, &live, signature, err))
        return false;
    for (size_t i = 0; i < signature->count; i++)
        if (signature->arguments[i].translated_name)
            signature->arguments[i].native_name = TASK;
    return true;
}

static bool plan_proc(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                      struct error *err)
{
    (void)err;
    struct site *site = add_recorded_site(catalog, sites, SCRIPT_LIFE);
    VEC_EACH (one, enabled)
        add_to_site(catalog, site, one->probe, life_probe_of(one->probe));
    return true;
}

const struct provider recorded_proc_provider = { "proc", match_proc, proc_signature, plan_proc };
