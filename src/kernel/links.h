/* The system calls that tie one program to the kernel. Each gives a descriptor, or -1 and errno. */
#pragma once

#include <linux/perf_event.h>

#include "kernel/event.h"

/* BPF_TRACE_UPROBE_MULTI, which a build's headers may lack. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

int link_perf_event(struct perf_event_attr attributes, int cpu, int program_fd);

/* For one place of a tracepoint, trace event, kprobe or uprobe. The program runs on every CPU. */
int link_place(const struct event *event, const struct place *place, int program_fd);

/* One link for many kprobes or uprobes. The kernel takes all of them or none. */
int link_places(const struct event *event, const struct place *places, size_t count,
                int program_fd);

/* How often the kprobes behind a link could not fire. It is 0 where the kernel does not tell. */
uint64_t link_misses(int link_fd);
