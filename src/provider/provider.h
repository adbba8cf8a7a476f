/* What a provider implements, and what the catalog does for it. */
#pragma once

#include "base/table.h"
#include "kernel/features.h"
#include "provider/catalog.h"

/* Each provider has its own range, so that an id means the same probe in every run. */
enum first_probe_id {
    FIRST_PROFILE_ID = 4,
    FIRST_SYSCALL_ID = 100,
    FIRST_MADE_UP_ID = 2200, /* probes that exist only because a script named them */
    FIRST_PROC_ID = 3000,
    FIRST_SCHED_ID = 3050,
    FIRST_SYSINFO_ID = 3100,
    FIRST_VMINFO_ID = 3150,
    FIRST_IO_ID = 3200,
    FIRST_IP_ID = 3250,
    FIRST_TCP_ID = 3300,
    FIRST_UDP_ID = 3350,
    FIRST_LOCKSTAT_ID = 3400,
    FIRST_SDT_ID = 4000,
    FIRST_RAWTP_ID = 12000,
    FIRST_FBT_ID = 20000,          /* rawfbt's lie among them */
    FIRST_WATCH_ID = FIRST_FBT_ID, /* only a recording has these, and it has no fbt */
};

struct provided_probe {
    struct probe probe;
    const struct provider *provider;
    uint64_t detail; /* the provider's own */
    bool has_named_function;
    bool is_named; /* a description gave its name in full, so it is an error if it cannot fire */
};

struct catalog {
    struct arena *arena;
    struct kernel_types *types;
    const struct options *options;
    struct warner warner;
    struct features features;
    VEC(struct provided_probe *) by_id;
    struct table made_up; /* by name */
    uint32_t made_up_count;
    const char *excuse; /* why the description at hand is no error though it matches nothing */
    int events_fd;
    bool has_sought_events;
    struct syscall_names *syscall_names;
    struct trace_event_list *trace_events;
    struct function_list *functions;
    const struct census *recording; /* NULL in a live run */
    struct table watches;
    child_list targets;
    enum process_reach process_reach;
    struct user_probes *user;
    const char *user_hint; /* about the description at hand */
};

/* How far a description that names no provider reaches into the kernel's own long lists. */
enum reach {
    REACH_IF_NEEDED,
    REACH_NONE,
    REACH_ALL,
};

struct search {
    const struct probe_description *description;
    struct srcpos where;
    probe_list *matches;
    enum reach reach;
    const struct provider *provider; /* that is being asked */
    size_t earlier_matches;          /* those of other descriptions */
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
    const struct derived_table *table; /* for the providers of provider/derived.h */
};

extern const struct provider dtrace_provider, profile_provider, syscall_provider;
extern const struct provider proc_provider, sched_provider, sysinfo_provider, vminfo_provider;
extern const struct provider sdt_provider, rawtp_provider, fbt_provider, rawfbt_provider;
extern const struct provider ip_provider, tcp_provider, udp_provider, lockstat_provider;
extern const struct provider io_provider;

static inline const struct provided_probe *provided(const struct probe *probe)
{
    return (const struct provided_probe *)probe;
}

bool is_glob(const char *pattern);
bool part_matches(const struct search *search, enum probe_part part, const char *name);

bool search_names_provider(const struct search *search);
/*
 * Whether a provider with a long list, whose probes differ in the `key` part, should read it.
 * Unless it is named, a twin of another provider should not, nor any for a key that has matched
 * elsewhere.
 */
bool search_reaches(const struct search *search, enum probe_part key, bool is_twin);
/* For a provider that this kernel cannot supply: an error, or under -Z a warning. */
bool provider_is_absent(struct catalog *catalog, const struct search *search, const char *reason,
                        struct error *err);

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
