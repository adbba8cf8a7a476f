/* The system calls that tie one program to the kernel. Each gives a descriptor, or -1 and errno. */
#pragma once

#include <linux/perf_event.h>

#include "kernel/event.h"

int link_perf_event(struct perf_event_attr attributes, int cpu, int program_fd);

/* For one place of a tracepoint, trace event or kprobe. The program runs on every CPU. */
int link_place(enum event_kind kind, const struct place *place, int program_fd);

/* One link for many functions. The kernel takes all of them or none. */
int link_functions(enum event_kind kind, const struct place *places, size_t count, int program_fd);

/* How often the kprobes behind a link could not fire. It is 0 where the kernel does not tell. */
uint64_t link_misses(int link_fd);
