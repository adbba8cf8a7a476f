/*
 * switch_loop: times a switch between two threads that take turns on one CPU. Noise only ever adds
 * time, so it reports the quickest of many short batches, with the kernel's count of all switches.
 */
#include <math.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/util.h"
#include "workload.h"

#define BATCHES 3200
#define TURNS_IN_BATCH 16

struct pipes {
    int there[2], back[2];
};

static void *answer(void *context)
{
    const struct pipes *pipes = context;
    char byte;
    while (read(pipes->there[0], &byte, 1) == 1 && write(pipes->back[1], &byte, 1) == 1)
        continue;
    return NULL;
}

static long switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw + usage.ru_nivcsw;
}

int main(void)
{
    struct pipes pipes;
    pthread_t partner;
    pin_to_last_cpu();
    if (pipe(pipes.there) || pipe(pipes.back) || pthread_create(&partner, NULL, answer, &pipes))
        return 1;

    long before = switches();
    double best_ns = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        char byte = 0;
        double start_ns = now_ns();
        for (int turn = 0; turn < TURNS_IN_BATCH; turn++)
            if (write(pipes.there[1], &byte, 1) != 1 || read(pipes.back[0], &byte, 1) != 1)
                return 1;
        double elapsed_ns = now_ns() - start_ns;
        best_ns = MIN(best_ns, elapsed_ns);
    }
    report(switches() - before, best_ns / (2 * TURNS_IN_BATCH));
    return 0;
}
