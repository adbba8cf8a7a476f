#include "base/util.h"

#include <stdio.h>
#include <time.h>

static void *or_die(void *memory)
{
    if (!memory) {
        (void)fputs("out of memory\n", stderr);
        _exit(1);
    }
    return memory;
}

void *must_calloc(size_t count, size_t size)
{
    return or_die(calloc(MAX(count, 1), MAX(size, 1)));
}

void *must_realloc(void *memory, size_t size)
{
    return or_die(realloc(memory, MAX(size, 1)));
}

uint64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}
