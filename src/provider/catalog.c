#include <fnmatch.h>
#include <string.h>

#include "base/suggest.h"
#include "kernel/tracefs.h"
#include "provider/absent.h"
#include "provider/hooks.h"
#include "provider/recorded.h"
#include "provider/user/probes.h"

/* In the order of their ids. The choice of sites for system calls depends on those before it. */
static const struct provider *const providers[] = {
    &dtrace_provider,
    &profile_provider,
    &syscall_provider,
    &proc_provider,
    &sched_provider,
    &sysinfo_provider,
    &vminfo_provider,
    &io_provider,
    &ip_provider,
    &tcp_provider,
    &udp_provider,
    &lockstat_provider,
    /* These come last, since they stand back for a name that another provider has. */
    &sdt_provider,
    &rawtp_provider,
    &fbt_provider,
    &rawfbt_provider,
};

static const struct provider *const recorded_providers[] = {
    &dtrace_provider,        &profile_provider, &syscall_provider,
    &recorded_proc_provider, &watch_provider,
};

/* NULL past the last. */
static const struct provider *provider_at(const struct catalog *catalog, size_t index)
{
    if (catalog->recording)
        return index < COUNT_OF(recorded_providers) ? recorded_providers[index] : NULL;
    return index < COUNT_OF(providers) ? providers[index] : NULL;
}

struct catalog *catalog_open(struct arena *arena, struct kernel_types *types,
                             const struct options *options, struct warner warner)
{
    struct catalog *catalog = NEW(arena, struct catalog);
    *catalog = (struct catalog){ arena, types, options, warner, .events_fd = -1 };
    return catalog;
}

void catalog_close(struct catalog *catalog)
{
    close_fd(&catalog->events_fd);
    user_probes_close(catalog->user);
}

void catalog_set_targets(struct catalog *catalog, child_list targets, enum process_reach reach)
{
    catalog->targets = targets;
    catalog->process_reach = reach;
}

void catalog_set_recording(struct catalog *catalog, const struct census *recording)
{
    catalog->recording = recording;
    catalog->user = user_probes_open(catalog->warner, (child_list){ 0 }, catalog->process_reach);
    user_probes_set_recording(catalog->user, recording);
}

struct user_probes *catalog_user_probes(const struct catalog *catalog)
{
    return catalog->user;
}

int catalog_events(struct catalog *catalog)
{
    if (!catalog->has_sought_events)
        catalog->events_fd = tracefs_open_events();
    catalog->has_sought_events = true;
    return catalog->events_fd;
}

bool is_glob(const char *pattern)
{
    return !pattern[0] || strpbrk(pattern, "*?[\\");
}

bool part_matches(const struct search *search, enum probe_part part, const char *name)
{
    const char *pattern = search->description->parts[part];
    return !pattern[0] || fnmatch(pattern, name, 0) == 0;
}

bool search_names_provider(const struct search *search)
{
    return !is_glob(search->description->parts[PROBE_PROVIDER]);
}

bool search_reaches(const struct search *search, enum probe_part key, bool is_twin)
{
    const char *const *parts = search->description->parts;
    if (search_names_provider(search) || search->reach == REACH_ALL)
        return true;
    /* The kernel's names are C's, so tick-* cannot be one. */
    if (search->reach == REACH_NONE || (strchr(parts[key], '-') && !strchr(parts[key], '[')))
        return false;
    if (parts[PROBE_PROVIDER][strspn(parts[PROBE_PROVIDER], "*")])
        return true;
    return !is_twin && (is_glob(parts[key]) || search->matches->count == search->earlier_matches);
}

bool provider_is_absent(struct catalog *catalog, const struct search *search, const char *reason,
                        struct error *err)
{
    error_set(err, search->where, 0, "the %s provider is not available: %s", search->provider->name,
              reason);
    if (catalog->options->zdefs)
        warn_at(catalog->warner, NOWHERE, "%s", err->text);
    return catalog->options->zdefs;
}

void add_match(struct catalog *catalog, const struct search *search, struct provided_probe probe)
{
    while (catalog->by_id.count <= probe.probe.id)
        VEC_PUSH(catalog->arena, &catalog->by_id, NULL);
    struct provided_probe **known = &catalog->by_id.items[probe.probe.id];
    if (!*known)
        *known = arena_copy(catalog->arena, &probe, sizeof(probe));
    (*known)->is_named |= !is_glob(search->description->parts[PROBE_NAME]);
    VEC_PUSH(catalog->arena, search->matches, &(*known)->probe);
}

void offer_probe(struct catalog *catalog, const struct search *search, struct provided_probe probe)
{
    for (enum probe_part part = PROBE_MODULE; part < PROBE_PART_COUNT; part++)
        if (!part_matches(search, part, probe.probe.parts[part]))
            return;
    add_match(catalog, search, probe);
}

uint32_t made_up_id(struct catalog *catalog, const char *name)
{
    struct table_entry *entry = table_slot(catalog->arena, &catalog->made_up, name, strlen(name));
    if (!entry->value) {
        uint32_t id = FIRST_MADE_UP_ID + catalog->made_up_count++;
        entry->value = arena_copy(catalog->arena, &id, sizeof(id));
    }
    return *(const uint32_t *)entry->value;
}

static bool match_names(struct catalog *catalog, const struct search *search, struct error *err)
{
    struct search own = *search;
    own.earlier_matches = search->matches->count;
    for (size_t i = 0; (own.provider = provider_at(catalog, i)); i++)
        if (own.provider->match && part_matches(&own, PROBE_PROVIDER, own.provider->name) &&
            !own.provider->match(catalog, &own, err))
            return false;
    return true;
}

static bool list_within(struct catalog *catalog, enum reach reach, probe_list *all,
                        struct error *err)
{
    struct probe_description everything = { { "", "", "", "" }, "" };
    return match_names(catalog, &(struct search){ &everything, NOWHERE, all, reach }, err);
}

static bool match_in_processes(struct catalog *catalog, const struct search *search,
                               struct error *err)
{
    if (!catalog->user)
        catalog->user = user_probes_open(catalog->warner, catalog->targets, catalog->process_reach);
    if (user_probes_match(catalog->user, search->description, catalog->arena, search->matches,
                          &catalog->user_hint, err))
        return true;
    struct error placeless = *err;
    return fail(err, search->where, placeless.cause, "%s", placeless.text);
}

/* Looking into every process is slow, so a wildcard goes there only if the kernel has nothing. */
static bool match_anywhere(struct catalog *catalog, const struct search *search, struct error *err)
{
    const char *provider = search->description->parts[PROBE_PROVIDER];
    size_t before = search->matches->count;
    if (names_watch(provider) && catalog->recording && !match_watches(catalog, search, err))
        return false;
    if (!match_names(catalog, search, err))
        return false;
    if (search->matches->count > before || catalog->excuse ||
        !(is_glob(provider) || names_process(provider)))
        return true;
    return match_in_processes(catalog, search, err);
}

/* The functions of a recorded command, and its variables. */
static bool list_target(struct catalog *catalog, probe_list *all, struct error *err)
{
    static const char *const kinds[][2] = { { "pid", "entry" },
                                            { "pid", "return" },
                                            { "watch", "" } };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *provider = arena_printf(catalog->arena, "%s%d", kinds[i][0],
                                            catalog->recording->processes.items[0]->pid);
        struct probe_description *description = NEW(catalog->arena, struct probe_description);
        *description = (struct probe_description){ { provider, "", "", kinds[i][1] }, provider };
        if (!match_anywhere(catalog, &(struct search){ description, NOWHERE, all }, err))
            return false;
    }
    return true;
}

bool catalog_list(struct catalog *catalog, probe_list *all, struct error *err)
{
    static const struct probe_description everything = { { "", "", "", "" }, "" };
    return list_within(catalog, REACH_ALL, all, err) &&
           (!catalog->recording || list_target(catalog, all, err)) &&
           (catalog->process_reach != PROCESSES_LISTED ||
            match_in_processes(catalog, &(struct search){ &everything, NOWHERE, all }, err));
}

static bool is_only_live(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(recorded_providers); i++)
        if (strcmp(recorded_providers[i]->name, name) == 0)
            return false;
    return catalog_has_provider(name);
}

bool catalog_match(struct catalog *catalog, const struct probe_description *description,
                   struct srcpos where, probe_list *matches, struct error *err)
{
    const char *provider = description->parts[PROBE_PROVIDER];
    const char *absence = provider_absence(provider);
    if (catalog->recording && is_only_live(provider)) {
        absence =
            "a recording holds nothing of the kernel's; its providers are " RECORDED_PROVIDERS;
        if (!catalog->options->zdefs)
            return fail(err, where, 0, "the %s provider needs a live run: %s", provider, absence);
    }
    if (absence && !catalog->options->zdefs)
        return fail(err, where, 0, "there is no %s provider: %s", provider, absence);

    const char *text = description->text;
    catalog->excuse = absence;
    catalog->user_hint = NULL;
    if (!text[0] || text[strspn(text, "0123456789")])
        return match_anywhere(catalog, &(struct search){ description, where, matches }, err);

    probe_list all = { 0 };
    uint64_t id = strtoull(text, NULL, 10);
    if (!list_within(catalog, id < FIRST_SDT_ID ? REACH_NONE : REACH_ALL, &all, err))
        return false;
    const struct probe *probe = catalog_probe(catalog, (uint32_t)MIN(id, UINT32_MAX));
    if (probe)
        VEC_PUSH(catalog->arena, matches, probe);
    return true;
}

const char *catalog_excuse(const struct catalog *catalog)
{
    return catalog->excuse;
}

const char *catalog_suggest(struct catalog *catalog, const struct probe_description *description)
{
    for (enum probe_part part = PROBE_PROVIDER; part < PROBE_PART_COUNT; part++) {
        struct probe_description relaxed = *description;
        struct suggestion suggestion = { description->parts[part] };
        probe_list candidates = { 0 };
        struct error ignored;
        relaxed.parts[part] = "";
        if (is_glob(suggestion.wanted) ||
            !match_names(catalog, &(struct search){ &relaxed, NOWHERE, &candidates, REACH_NONE },
                         &ignored))
            continue;
        VEC_EACH (probe, &candidates)
            suggestion_offer(&suggestion, (*probe)->parts[part]);
        if (suggestion.best)
            return suggestion.best;
    }
    return NULL;
}

const char *catalog_hint(struct catalog *catalog, const struct probe_description *description)
{
    const char *provider = description->parts[PROBE_PROVIDER];
    if (names_watch(provider) && !catalog->recording)
        return "the watch provider needs a recording; see --replay";
    const char *suggestion = names_process(provider) ? NULL : catalog_suggest(catalog, description);
    if (suggestion)
        return arena_printf(catalog->arena, "did you mean '%s'?", suggestion);
    if (is_glob(provider) || names_process(provider) || catalog_has_provider(provider))
        return catalog->user_hint;
    return arena_printf(catalog->arena, "a program's provider ends with its pid, as in %s$target%s",
                        provider, strcmp(provider, "pid") == 0 ? "" : ", or with *");
}

const struct probe *catalog_probe(const struct catalog *catalog, uint32_t id)
{
    if (id >= FIRST_USER_ID)
        return user_probe_by_id(catalog->user, id);
    return id < catalog->by_id.count && catalog->by_id.items[id] ? &catalog->by_id.items[id]->probe
                                                                 : NULL;
}

const char *catalog_provider_name(size_t index)
{
    return index < COUNT_OF(providers) ? providers[index]->name : NULL;
}

bool catalog_has_provider(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (strcmp(providers[i]->name, name) == 0)
            return true;
    return false;
}

bool catalog_lists_unusable_probes(const char *provider)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (strcmp(providers[i]->name, provider) == 0)
            return providers[i]->table;
    return false;
}

bool catalog_signature(struct catalog *catalog, const struct probe *probe,
                       struct probe_signature *signature, struct error *err)
{
    *signature = (struct probe_signature){ 0 };
    return provided(probe)->provider->signature(catalog, provided(probe), signature, err);
}

void uniform_signature(struct probe_signature *signature, size_t count, const struct type *type)
{
    signature->count = count;
    for (unsigned i = 0; i < count; i++)
        signature->arguments[i] = (struct probe_argument){ .native = type, .source = i };
}

struct site *add_site(struct catalog *catalog, site_list *sites, struct event event)
{
    struct site *site = NEW(catalog->arena, struct site);
    site->event = event;
    VEC_PUSH(catalog->arena, sites, site);
    return site;
}

void add_to_site(struct catalog *catalog, struct site *site, const struct probe *probe,
                 uint32_t selector)
{
    VEC_PUSH(catalog->arena, &site->probes, (struct selectable){ probe, selector });
}

bool catalog_plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                  struct error *err)
{
    const struct provider *provider;
    for (size_t i = 0; (provider = provider_at(catalog, i)); i++) {
        enabled_list own = { 0 };
        VEC_EACH (one, enabled)
            if (provided(one->probe)->provider == provider)
                VEC_PUSH(catalog->arena, &own, *one);
        if (own.count && !provider->plan(catalog, &own, sites, err))
            return false;
    }
    return true;
}

struct site *catalog_plan_role(struct catalog *catalog, enum firing_role role, struct error *err)
{
    struct site *site = NEW(catalog->arena, struct site);
    *site = (struct site){ role, { EVENT_REQUEST, "the tracer's set-up" } };
    if (role == FIRING_CONTEXT_SWITCH && !plan_raw_tracepoint(catalog, "sched_switch", site, err))
        return NULL;
    return site;
}
