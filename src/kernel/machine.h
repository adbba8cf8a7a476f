/* Facts about this machine, and about the tracer's place in it. */
#pragma once

#include <sched.h>

#include "base/error.h"

/* One more than the highest number that a CPU can ever have. */
uint32_t possible_cpu_count(void);

/* Whether process ids here differ from the kernel's own. */
bool in_pid_namespace(void);

/* What a time namespace adds to CLOCK_MONOTONIC here. BPF's clock has no such offset. */
int64_t monotonic_offset_ns(void);

bool module_is_present(const char *name);

/* Moves the calling thread to one CPU, and stores where it was allowed before. */
bool pin_thread(int cpu, cpu_set_t *former, struct error *err);

/* Each attachment takes a descriptor. */
void raise_descriptor_limit(void);
