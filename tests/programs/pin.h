#pragma once

#include <sched.h>

/* Moves the calling thread to the nth of the CPUs in `allowed`, counting round and round. */
static inline void pin_to_nth_cpu(const cpu_set_t *allowed, long n)
{
    n %= CPU_COUNT(allowed);
    size_t cpu = 0;
    while (!CPU_ISSET(cpu, allowed) || n-- > 0)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof(one), &one);
}
