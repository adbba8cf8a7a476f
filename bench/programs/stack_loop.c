/*
 * stack_loop SECONDS: reads the cycle counter for that long, under a deep stack without frame
 * pointers. Each short gap between two readings is an interrupt. A long one is another process's
 * turn, and is left out. It reports the milliseconds that it ran, and what interrupts took of each
 * second in the quietest batch, since a host's noise only adds.
 */
#include <stdlib.h>

#include "workload.h"

#define DEPTH 30
#define SHORTEST_GAP_CYCLES 1500
#define LONGEST_GAP_CYCLES 500000
#define BATCH_CYCLES 100000000 /* long enough for dozens of samples */
#define NS_PER_S 1e9

/* The share of a batch that interrupts took. It is not timed by the vDSO, where perf is lost. */
static double watch_batch(void)
{
    unsigned long interrupted = 0, last = __builtin_ia32_rdtsc();
    for (unsigned long running = 0; running < BATCH_CYCLES;) {
        unsigned long gap = __builtin_ia32_rdtsc() - last;
        last += gap;
        if (gap > LONGEST_GAP_CYCLES)
            continue;
        running += gap;
        interrupted += gap > SHORTEST_GAP_CYCLES ? gap : 0;
    }
    return (double)interrupted / BATCH_CYCLES;
}

static void watch_clock(double duration_ns)
{
    unsigned long first = __builtin_ia32_rdtsc();
    double start_ns = now_ns(), least_share = 1, running = 0;
    while (now_ns() < start_ns + duration_ns) {
        double share = watch_batch();
        least_share = share < least_share ? share : least_share;
        running += BATCH_CYCLES;
    }
    double ns_per_cycle = (now_ns() - start_ns) / (double)(__builtin_ia32_rdtsc() - first);
    report((long)(running * ns_per_cycle / 1e6), least_share * NS_PER_S);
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
