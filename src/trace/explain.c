/* -v: how likely a script is to outlive this kernel, and which event each probe comes from. */
#include <string.h>

#include "trace/run.h"

/* In DTrace's words. Each level is weaker than those after it. */
enum stability {
    STABILITY_PRIVATE,
    STABILITY_EVOLVING,
    STABILITY_STABLE,
};

static const struct {
    const char *name, *dependency_class;
} levels[] = {
    [STABILITY_PRIVATE] = { "Private", "Unknown" },
    [STABILITY_EVOLVING] = { "Evolving", "ISA" },
    [STABILITY_STABLE] = { "Stable", "Common" },
};

static enum stability stability_of(const struct probe *probe)
{
    /* These show the kernel's own names, and the rest hide them. */
    static const char *const raw_providers[] = { "fbt", "rawfbt", "sdt", "rawtp" };
    const char *provider = probe->parts[PROBE_PROVIDER];
    for (size_t i = 0; i < COUNT_OF(raw_providers); i++)
        if (strcmp(provider, raw_providers[i]) == 0)
            return STABILITY_PRIVATE;
    if (probe->id >= FIRST_USER_ID && strncmp(provider, "pid", strlen("pid")) == 0)
        return STABILITY_PRIVATE; /* and this a program's own */
    return probe->id <= PROBE_ID_ERROR ? STABILITY_STABLE : STABILITY_EVOLVING;
}

static void print_attributes(const char *subject, enum stability level)
{
    (void)printf("\tMinimum %s Attributes\n\t\tIdentifier Names: %s\n\t\tData Semantics:   %s\n"
                 "\t\tDependency Class: %s\n\n",
                 subject, levels[level].name, levels[level].name, levels[level].dependency_class);
}

static void print_site(const struct site *site)
{
    const char *const *parts = site->probes.items[0].probe->parts;
    (void)printf("\t%s:%s:%s:%s", parts[0], parts[1], parts[2], parts[3]);
    if (site->probes.count > 1)
        (void)printf(" and %zu more", site->probes.count - 1);
    (void)printf(": %s\n", site->event.name);
}

void explain_plan(const struct run *run)
{
    enum stability weakest = STABILITY_STABLE;
    VEC_EACH (clause, &run->program->clauses)
        VEC_EACH (probe, &(*clause)->probes)
            if (stability_of(*probe) < weakest)
                weakest = stability_of(*probe);
    (void)fputs("\nStability attributes:\n\n", stdout);
    print_attributes("Probe Description", weakest);
    print_attributes("Statement",
                     run->program->names_kernel_internals ? STABILITY_PRIVATE : STABILITY_STABLE);

    (void)fputs("Sources:\n\n", stdout);
    VEC_EACH (planned, &run->firings)
        if ((*planned)->site->probes.count)
            print_site((*planned)->site);
    explain_user_probes(run);
    (void)fputc('\n', stdout);
    (void)fflush(stdout);
}
