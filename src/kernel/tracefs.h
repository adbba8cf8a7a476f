/* The kernel's list of trace events. Where tracefs is not mounted, a mount that nobody sees serves.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A descriptor of the `events` directory, or -1 if tracefs cannot be had. */
int tracefs_open_events(void);

struct tracepoint_format {
    uint32_t id;
    VEC(const char *) fields; /* declarations such as "const char * buf", but for the common ones */
};

/* False if there is no such event. */
bool tracefs_read_format(struct arena *arena, int events_fd, const char *system, const char *name,
                         struct tracepoint_format *format);

typedef VEC(const char *) name_list;

/* The events of one system. */
name_list tracefs_list(struct arena *arena, int events_fd, const char *system);
