/* paced RATE SECONDS: calls pwrite64 evenly, RATE times a second or as fast as it can. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define CALLS_IN_BURST 32

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    double interval_ns = 1e9 / strtod(argv[1], NULL);
    double duration_ns = 1e9 * strtod(argv[2], NULL);
    pin_to_last_cpu();

    long calls = 0;
    double elapsed_ns = 0;
    double due_ns = 0;
    for (double start_ns = now_ns(); elapsed_ns < duration_ns;) {
        if (elapsed_ns >= due_ns) {
            /* Time lost to preemption is not made up for, which would be a burst above the rate. */
            due_ns = elapsed_ns + CALLS_IN_BURST * interval_ns;
            for (int i = 0; i < CALLS_IN_BURST; i++)
                syscall(SYS_pwrite64, -1L, NULL, calls++, 0L);
        }
        elapsed_ns = now_ns() - start_ns;
    }
    report(calls, elapsed_ns / (double)calls);
    return 0;
}
