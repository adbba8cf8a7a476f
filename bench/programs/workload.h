/* What the benchmarks' workloads share. Each prints "workload: CALLS NANOSECONDS_EACH". */
#pragma once

#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "../../tests/programs/pin.h"

/* The last CPU, since timers and interrupts favour the first. */
static inline void pin_to_last_cpu(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    pin_to_nth_cpu(&allowed, CPU_COUNT(&allowed) - 1);
}

static inline double now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static inline void report(long calls, double each_ns)
{
    printf("workload: %ld %.2f\n", calls, each_ns);
}
