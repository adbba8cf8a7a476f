/*
 * syscall_loop getppid|pwrite64: times a system call that does next to nothing. Noise only ever
 * adds time, so it reports the quickest of many short batches.
 */
#include <math.h>
#include <string.h>
#include <sys/syscall.h>

#include "base/util.h"
#include "workload.h"

#define BATCHES 200
#define CALLS_IN_BATCH 4096L

int main(int argc, char **argv)
{
    if (argc != 2)
        return 2;
    long number = strcmp(argv[1], "getppid") == 0 ? SYS_getppid : SYS_pwrite64;
    pin_to_last_cpu();

    double best_ns = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start_ns = now_ns();
        for (long size = 0; size < CALLS_IN_BATCH; size++)
            syscall(number, -1L, NULL, size, 0L);
        double elapsed_ns = now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(BATCHES * CALLS_IN_BATCH, best_ns / CALLS_IN_BATCH);
    return 0;
}
