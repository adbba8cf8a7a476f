/*
 * fire COUNT [THREADS]: each thread, on a CPU of its own if there are enough, calls
 * getpriority(i, thread) for i from 0 to COUNT - 1. Nothing else in a process makes that call.
 */
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pin.h"

#define MAX_THREADS 64

static long count;
static cpu_set_t allowed;

static void *fire(void *thread)
{
    pin_to_nth_cpu(&allowed, (long)thread);
    for (long i = 0; i < count; i++)
        syscall(SYS_getpriority, i, thread);
    return NULL;
}

int main(int argc, char **argv)
{
    long thread_count = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    if (argc < 2 || thread_count > MAX_THREADS)
        return 2;
    count = strtol(argv[1], NULL, 10);
    sched_getaffinity(0, sizeof(allowed), &allowed);

    pthread_t threads[MAX_THREADS];
    for (long i = 1; i < thread_count; i++)
        if (pthread_create(&threads[i], NULL, fire, (void *)i) != 0)
            return 1;
    fire(NULL);
    for (long i = 1; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
