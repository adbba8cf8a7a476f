/* The kernel's list of trace events. Where tracefs is not mounted, a mount that nobody sees serves.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* A descriptor of the `events` directory, or -1 if tracefs cannot be had. */
int tracefs_open_events(void);

struct field_layout {
    uint16_t offset, size;
    bool is_signed;
};

struct tracepoint_format {
    uint32_t id;
    VEC(const char *) fields; /* declarations such as "const char * buf", but for the common ones */
    VEC(struct field_layout) layouts; /* of each field */
};

/* False if there is no such event. */
bool tracefs_read_format(struct arena *arena, int events_fd, const char *system, const char *name,
                         struct tracepoint_format *format);

typedef VEC(const char *) name_list;

/* The events of one system. */
name_list tracefs_list(struct arena *arena, int events_fd, const char *system);

/* The strings live in the arena. Both are false if the list cannot be read. */
typedef void tracefs_visitor(void *context, const char *group, const char *name);
/* The group is the system. */
bool tracefs_each_event(struct arena *arena, int events_fd, tracefs_visitor *visit, void *context);
/* Those that ftrace can hook. The group is the module, or NULL for the kernel proper. */
bool tracefs_each_function(struct arena *arena, int events_fd, tracefs_visitor *visit,
                           void *context);
