/* Something in the kernel that runs a program. */
#pragma once

#include <stdint.h>

enum event_kind {
    EVENT_REQUEST,        /* the tracer runs it, in its own thread */
    EVENT_TIMER,          /* the same, every interval_ns */
    EVENT_CPU_CLOCK,      /* a timer interrupt every interval_ns */
    EVENT_RAW_TRACEPOINT, /* with its own arguments, typed by `btf_id` */
    EVENT_TRACEPOINT,     /* with the fields that tracefs describes */
    EVENT_FENTRY,         /* of function `btf_id` */
    EVENT_FEXIT,
    EVENT_KPROBE, /* on `function` */
    EVENT_KRETPROBE,
};

#define EVERY_CPU (-1)

struct event {
    enum event_kind kind;
    const char *name; /* for messages */
    uint64_t interval_ns;
    int cpu; /* of a timer or clock */
    uint32_t btf_id;
    const char *module; /* whose BTF has that id; NULL for the kernel proper */
    const char *function;
    uint32_t tracepoint_id;
};
