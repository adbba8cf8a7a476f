#include "provider/tracepoints.h"

#include <string.h>

#include "kernel/tracefs.h"

/* The syscall provider has the first. The others are made by other tracers, not by tracepoints. */
static const char *const foreign_systems[] = {
    "syscalls", "kprobes", "uprobes", "fprobes", "eprobes", "tracepoints", "synthetic",
};

static void add_event(void *context, const char *system, const char *name)
{
    struct catalog *catalog = context;
    for (size_t i = 0; i < COUNT_OF(foreign_systems); i++)
        if (strcmp(system, foreign_systems[i]) == 0)
            return;
    VEC_PUSH(catalog->arena, &catalog->trace_events->all, (struct trace_event){ system, name });
    table_put_text(catalog->arena, &catalog->trace_events->systems, name, (void *)system);
}

const struct trace_event_list *trace_events(struct catalog *catalog)
{
    if (!catalog->trace_events) {
        catalog->trace_events = NEW(catalog->arena, struct trace_event_list);
        tracefs_each_event(catalog->arena, catalog_events(catalog), add_event, catalog);
    }
    return catalog->trace_events;
}
