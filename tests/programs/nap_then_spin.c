/* Sleeps, then spins. Before, between and after, it calls getpriority(its own CPU time in ns). */
#include <sys/syscall.h>
#include <time.h>

#include "base/util.h"

#define PHASE_NS (200 * NS_PER_MS)

static uint64_t cpu_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t mark(void)
{
    uint64_t now = cpu_time_ns();
    syscall(SYS_getpriority, now, 0L);
    return now;
}

int main(void)
{
    mark();
    nanosleep(&(struct timespec){ .tv_nsec = PHASE_NS }, NULL);
    for (uint64_t start = mark(); cpu_time_ns() - start < PHASE_NS;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
    mark();
    return 0;
}
