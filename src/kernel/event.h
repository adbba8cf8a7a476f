/* Something in the kernel that runs a program. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

enum event_kind {
    EVENT_REQUEST,         /* the tracer runs it, in its own thread */
    EVENT_TIMER,           /* the same, every interval_ns */
    EVENT_CPU_CLOCK,       /* a timer interrupt every interval_ns */
    EVENT_RAW_TRACEPOINT,  /* with its own arguments, typed by `btf_id` */
    EVENT_TRACEPOINT,      /* with the fields that tracefs describes */
    EVENT_BARE_TRACEPOINT, /* a raw one without types, found by the name of each place */
    EVENT_FENTRY,          /* of function `btf_id` */
    EVENT_FEXIT,
    EVENT_KPROBE, /* on `function` */
    EVENT_KRETPROBE,
    EVENT_UPROBE, /* on places in the file `file_fd` */
    EVENT_URETPROBE,
    EVENT_PACKET_SITE, /* a tc program calls it; see runtime/kernel_sites.h */
};

#define EVERY_CPU (-1)

/* One of the trace events or functions that a program is attached to. */
struct place {
    const char *name;
    const char *module;                     /* of a function; NULL for the kernel proper */
    uint64_t address;                       /* of a function; 0 leaves finding it to the kernel */
    uint64_t file_offset, semaphore_offset; /* of a uprobe; the second may be 0 */
    uint32_t tracepoint_id;
    uint32_t cookie;  /* the program's to read; places with the same one stand together */
    bool is_optional; /* only a wildcard asked for it, so the kernel may refuse it */
};

struct event {
    enum event_kind kind;
    const char *name; /* for messages */
    uint64_t interval_ns;
    int cpu; /* of a timer or clock */
    uint32_t btf_id;
    const char *module; /* whose BTF has that id; NULL for the kernel proper */
    const char *function;
    uint32_t tracepoint_id;
    VEC(struct place) places; /* if there are any, they replace the two members above */
    bool is_multi;            /* the places are attached through one link */
    bool is_optional;         /* as for a place */
    int file_fd;
    pid_t pid; /* the process that uprobes are put in; 0 for each that maps the file */
};

static inline bool event_is_kprobe(const struct event *event)
{
    return event->kind == EVENT_KPROBE || event->kind == EVENT_KRETPROBE;
}

static inline bool event_is_uprobe(const struct event *event)
{
    return event->kind == EVENT_UPROBE || event->kind == EVENT_URETPROBE;
}

static inline bool event_is_function(const struct event *event)
{
    return event->kind == EVENT_FENTRY || event->kind == EVENT_FEXIT || event_is_kprobe(event);
}
