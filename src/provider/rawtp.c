/* Every tracepoint of the kernel, with the arguments that its callers pass. */
#include <string.h>

#include "provider/hooks.h"
#include "provider/sharing.h"
#include "provider/tracepoints.h"

#define TYPEDEF_PREFIX "btf_trace_"
/* A program that is typed for one tracepoint follows pointers faster, but cannot be shared. */
#define MOST_TYPED_PROGRAMS 32

struct walk {
    struct catalog *catalog;
    const struct search *search;
    uint32_t next_id;
};

static void offer_typedef(void *context, const char *module, const char *name)
{
    struct walk *walk = context;
    if (strncmp(name, TYPEDEF_PREFIX, strlen(TYPEDEF_PREFIX)) != 0 || walk->next_id == FIRST_FBT_ID)
        return;
    name += strlen(TYPEDEF_PREFIX);
    uint32_t id = walk->next_id++;
    if (!part_matches(walk->search, PROBE_NAME, name))
        return;
    /* Only a trace event has a subsystem, and some tracepoints have no event. */
    const char *owner = module ? module : "vmlinux";
    const char *system = table_get_text(&trace_events(walk->catalog)->systems, name);
    struct probe probe = { id, { "rawtp", system ? system : owner, "", name } };
    offer_probe(walk->catalog, walk->search,
                (struct provided_probe){ probe, &rawtp_provider, (uintptr_t)owner });
}

static bool match(struct catalog *catalog, const struct search *search, struct error *err)
{
    if (!part_matches(search, PROBE_FUNCTION, "") || !search_reaches(search, PROBE_NAME, true))
        return true;
    struct error reason;
    if (!kernel_types_load(catalog->types, &reason))
        return !search_names_provider(search) ||
               provider_is_absent(catalog, search, reason.text, err);
    kernel_types_each(catalog->types, BTF_NAME_TYPEDEF, offer_typedef,
                      &(struct walk){ catalog, search, FIRST_RAWTP_ID });
    return true;
}

static bool find_hook(struct catalog *catalog, const struct provided_probe *probe,
                      struct hook *hook, struct error *err)
{
    const char *name = probe->probe.parts[PROBE_NAME];
    return hook_find_in(catalog, (const char *)probe->detail, HOOK_TRACEPOINT, name, hook) ||
           fail(err, NOWHERE, 0, "the BTF of the tracepoint %s is malformed", name);
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    struct hook hook;
    if (!find_hook(catalog, probe, &hook, err))
        return false;
    hook_signature(&hook, signature);
    return true;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    struct sharing sharing = { 0 };
    VEC_EACH (one, enabled) {
        struct hook hook;
        if (!find_hook(catalog, provided(one->probe), &hook, err))
            return false;
        if (enabled->count > MOST_TYPED_PROGRAMS) {
            share_tracepoint(catalog, &sharing, sites, one, hook.parameters.count);
            continue;
        }
        struct site *site = add_site(catalog, sites, (struct event){ 0 });
        if (!hook_plan(catalog, &hook, false, site, err))
            return false;
        site->event.is_optional = !provided(one->probe)->is_named;
        add_to_site(catalog, site, one->probe, 0);
    }
    return true;
}

const struct provider rawtp_provider = { "rawtp", match, signature, plan };
