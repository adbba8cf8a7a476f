/* The kernel's trace events, which sdt offers and from which rawtp takes its subsystems. */
#pragma once

#include "provider/provider.h"

struct trace_event {
    const char *system, *name;
};

struct trace_event_list {
    VEC(struct trace_event) all; /* empty if tracefs cannot be had */
    struct table systems;        /* by the event's name */
};

const struct trace_event_list *trace_events(struct catalog *catalog);
