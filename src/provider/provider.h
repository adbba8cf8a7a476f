/* What a provider implements, and what the catalog does for it. */
#pragma once

#include "base/table.h"
#include "provider/catalog.h"

/* Each provider has its own range, so that an id means the same probe in every run. */
enum first_probe_id {
    FIRST_PROFILE_ID = 4,
    FIRST_SYSCALL_ID = 100,
    FIRST_MADE_UP_ID = 2200, /* probes that exist only because a script named them */
};

struct provided_probe {
    struct probe probe;
    const struct provider *provider;
    uint64_t detail; /* the provider's own */
};

struct catalog {
    struct arena *arena;
    struct kernel_types *types;
    const struct options *options;
    VEC(struct provided_probe *) by_id;
    struct table made_up; /* by name */
    uint32_t made_up_count;
    int events_fd;
    bool has_sought_events;
    struct syscall_names *syscall_names;
};

struct search {
    const struct probe_description *description;
    struct srcpos where;
    probe_list *matches;
};

struct provider {
    const char *name;
    /* Called only if the description's provider part matches. */
    bool (*match)(struct catalog *catalog, const struct search *search, struct error *err);
    bool (*signature)(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err);
    /* Called with this provider's probes only. `sites` holds those of the providers before it. */
    bool (*plan)(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err);
};

extern const struct provider dtrace_provider, profile_provider, syscall_provider;

static inline const struct provided_probe *provided(const struct probe *probe)
{
    return (const struct provided_probe *)probe;
}

bool is_glob(const char *pattern);
bool part_matches(const struct search *search, enum probe_part part, const char *name);

/* Adds a probe to the matches, making it first if its id is new. Its strings must last. */
void add_match(struct catalog *catalog, const struct search *search, struct provided_probe probe);
/* The same, if the description matches it. */
void offer_probe(struct catalog *catalog, const struct search *search, struct provided_probe probe);
/* The same id each time for the same name. */
uint32_t made_up_id(struct catalog *catalog, const char *name);

/* Gives `count` arguments one type. */
void uniform_signature(struct probe_signature *signature, size_t count, const struct type *type);

struct site *add_site(struct catalog *catalog, site_list *sites, struct event event);
void add_to_site(struct catalog *catalog, struct site *site, const struct probe *probe,
                 uint32_t selector);

/* tracefs's `events` directory, or -1. */
int catalog_events(struct catalog *catalog);
bool find_raw_tracepoint(struct catalog *catalog, const char *name, struct event *event,
                         struct error *err);
