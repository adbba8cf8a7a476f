/*
 * stack_loop SECONDS: reads the cycle counter for that long, under a deep stack without frame
 * pointers. Each short gap between two readings is an interrupt. A long one is another process's
 * turn, and is left out. It reports the milliseconds that it ran, and what interrupts took of each
 * second.
 */
#include <stdlib.h>

#include "workload.h"

#define DEPTH 30
#define SHORTEST_GAP_CYCLES 1500
#define LONGEST_GAP_CYCLES 500000
#define BATCH 100000
#define NS_PER_S 1e9

/* Not by clock_gettime(), since perf does not unwind from the vDSO. */
static void watch_clock(double duration_ns)
{
    unsigned long interrupted = 0, running = 0, first = __builtin_ia32_rdtsc(), last = first;
    for (double end_ns = now_ns() + duration_ns; now_ns() < end_ns;)
        for (int i = 0; i < BATCH; i++) {
            unsigned long gap = __builtin_ia32_rdtsc() - last;
            last += gap;
            if (gap > LONGEST_GAP_CYCLES)
                continue;
            running += gap;
            interrupted += gap > SHORTEST_GAP_CYCLES ? gap : 0;
        }
    report((long)(duration_ns / 1e6 * (double)running / (double)(last - first)),
           (double)interrupted / (double)running * NS_PER_S);
}

__attribute__((noinline)) static void descend(int depth, double duration_ns)
{
    volatile char locals[128];
    locals[0] = 0;
    if (depth)
        descend(depth - 1, duration_ns);
    else
        watch_clock(duration_ns);
    locals[1] = locals[0];
}

int main(int argc, char **argv)
{
    pin_to_last_cpu();
    descend(DEPTH, (argc > 1 ? strtod(argv[1], NULL) : 1) * NS_PER_S);
    return 0;
}
