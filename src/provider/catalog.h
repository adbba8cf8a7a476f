/*
 * Every probe that can be named, and the kernel events behind those that a script enables.
 *
 * Probes come into being when a description could match them, so naming BEGIN costs nothing more.
 * Once all are known, each provider chooses *sites* for its own: an event, how to read its
 * arguments, and perhaps an adapter written in D that turns the event into the probe.
 */
#pragma once

#include "codegen/codegen.h"
#include "kernel/event.h"
#include "process/child.h"
#include "replay/script/census.h"
#include "replay/script/sources.h"

/* Probes inside processes have ids from here on, and no sites: see provider/user/probes.h. */
#define FIRST_USER_ID 900000

struct catalog;

struct site {
    enum firing_role role;
    struct event event;
    struct event_access access;
    enum script_source source; /* in place of the event, in a recording */
    const char *adapter;       /* as compiler_check_adapter() takes it; may be NULL */
    bool is_silent;            /* the adapter keeps state for the probes, but does not fire them */
    bool may_sleep;            /* some kernels let its programs wait for a page of the process */
    bool forbids_allocation;   /* the event may come from inside the kernel's memory allocator */
    struct probe_signature event_signature;
    VEC(struct selectable) probes;
};

typedef VEC(struct site *) site_list;

struct enabled_probe {
    const struct probe *probe;
    bool observes_thread;    /* one of its clauses does */
    bool reads_stack;        /* likewise, the kernel's */
    uint32_t used_arguments; /* a bit for each that they read */
};

typedef VEC(struct enabled_probe) enabled_list;

/* Everything that it gives out lives in the arena. */
struct catalog *catalog_open(struct arena *arena, struct kernel_types *types,
                             const struct options *options, struct warner warner);
void catalog_close(struct catalog *catalog);

/* What a description such as "app*:::" gives. */
enum process_reach {
    PROCESSES_AT_ONCE, /* one probe for all of them, which only the kernel can serve */
    PROCESSES_LISTED,  /* a probe for each, which will never fire */
    PROCESSES_AT_HAND, /* a probe for each target, or if there is none, each process in reach */
};

/* The processes of -c and -p. A command is run up to its own code if a description needs that. */
void catalog_set_targets(struct catalog *catalog, child_list targets, enum process_reach reach);

/* From now on the probes are those of the recording, and of no process that runs. */
void catalog_set_recording(struct catalog *catalog, const struct census *recording);

/* NULL until a description has looked into a process. */
struct user_probes *catalog_user_probes(const struct catalog *catalog);

/* Appends the probes that match, which may be none. A description of digits alone is an id. */
bool catalog_match(struct catalog *catalog, const struct probe_description *description,
                   struct srcpos where, probe_list *matches, struct error *err);
bool catalog_list(struct catalog *catalog, probe_list *all, struct error *err);

/* For a description that has just matched nothing: why that deserves only a warning, or NULL. */
const char *catalog_excuse(const struct catalog *catalog);

/* For a description that matches nothing: a name that would have matched, or NULL. */
const char *catalog_suggest(struct catalog *catalog, const struct probe_description *description);

/* For a description that has just matched nothing: what to do about it, or NULL. */
const char *catalog_hint(struct catalog *catalog, const struct probe_description *description);

/* NULL unless a description has matched it. */
const struct probe *catalog_probe(const struct catalog *catalog, uint32_t id);
/* NULL past the last. */
const char *catalog_provider_name(size_t index);
bool catalog_has_provider(const char *name);
/* Whether it has a fixed list, so that only planning shows which of its probes can fire. */
bool catalog_lists_unusable_probes(const char *provider);
bool catalog_signature(struct catalog *catalog, const struct probe *probe,
                       struct probe_signature *signature, struct error *err);

/* ERROR gets no site. */
bool catalog_plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                  struct error *err);

/* The site for a role that has no clauses. NULL on failure. */
struct site *catalog_plan_role(struct catalog *catalog, enum firing_role role, struct error *err);
