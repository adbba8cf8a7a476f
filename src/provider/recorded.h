/* The providers of a recording, where no probe has an event of the kernel's behind it. */
#pragma once

#include "provider/provider.h"
#include "replay/script/census.h"

#define RECORDED_PROVIDERS "pid, USDT, syscall, proc, profile, watch and dtrace"

extern const struct provider recorded_proc_provider;

/* A site whose probes are numbered as they were enabled. */
void plan_in_order(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                   enum script_source source);

/* Its arguments are those of struct script_firing. */
struct site *add_recorded_site(struct catalog *catalog, site_list *sites,
                               enum script_source source);

/* watch.c */

extern const struct provider watch_provider;

struct watch_probe {
    struct provided_probe provided;
    pid_t pid;
    const struct user_file *file; /* NULL for a plain address */
    uint64_t address, size;       /* in the file, if there is one */
};

static inline const struct watch_probe *as_watch_probe(const struct probe *probe)
{
    return (const void *)(uintptr_t)provided(probe)->detail; /* NOLINT(performance-no-int-to-ptr) */
}

/* Whether the provider's name is such as "watch7". */
bool names_watch(const char *provider);
bool match_watches(struct catalog *catalog, const struct search *search, struct error *err);
