/*
 * For programs run as `PROGRAM SCENARIO COUNT`, which cause a known number of events. They call
 * getpriority(1) just before, and getpriority(0) just after.
 */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(condition) must(condition, #condition)

static inline void must(int holds, const char *text)
{
    if (holds)
        return;
    perror(text);
    _exit(1);
}

static inline void mark(long is_inside)
{
    syscall(SYS_getpriority, is_inside, 0L);
}

static inline void reap(long child)
{
    MUST(child > 0 && waitpid((pid_t)child, NULL, 0) == child);
}

struct scenario {
    const char *name;
    void (*once)(long round);
    void (*prepare)(long count); /* may be NULL */
};

/* The list ends with a NULL name. */
static inline int play(const struct scenario *scenario, int argc, char **argv)
{
    while (argc == 3 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    if (argc != 3 || !scenario->name)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    if (scenario->prepare)
        scenario->prepare(count);
    mark(1);
    for (long round = 0; round < count; round++)
        scenario->once(round);
    mark(0);
    return 0;
}
