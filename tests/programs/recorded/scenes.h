/*
 * For programs run as `PROGRAM SCENE [ARGUMENT]`. A scene checks what must hold in any run, and
 * prints what differs from run to run. With no scene, the program lists those that need no help.
 */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>

#include "../scenario.h"

#define PAGE 4096L
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

struct scene {
    const char *name;
    void (*run)(void);
    bool needs_help;
};
#define SCENE(name) \
    {               \
#name, name \
    }
#define HELPED_SCENE(name) \
    {                      \
#name, name, true  \
    }

static const char *argument;

static inline void show(const char *label, uint64_t value)
{
    MUST(dprintf(STDOUT_FILENO, "%s %lx\n", label, value) > 0);
}

static inline uint64_t hash(const void *bytes, size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + ((const uint8_t *)bytes)[i];
    return sum;
}

static inline uint64_t now_ns(void)
{
    struct timespec now;
    MUST(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    return (uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec);
}

static inline void *map(size_t size, int protection, int flags, int fd)
{
    void *memory = mmap(NULL, size, protection, flags | (fd < 0 ? MAP_ANONYMOUS : 0), fd, 0);
    MUST(memory != MAP_FAILED);
    return memory;
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };
    MUST(sigaction(number, &action, NULL) == 0);
}

static inline void alarm_every(long us)
{
    MUST(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, us }, { 0, us } }, NULL) == 0);
}

static inline pthread_t start(void *(*function)(void *), void *context)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, function, context) == 0);
    return thread;
}

static inline void join(pthread_t thread)
{
    MUST(pthread_join(thread, NULL) == 0);
}

static inline int status_of(long child)
{
    int status = -1;
    MUST(child > 0 && waitpid((pid_t)child, &status, 0) == child);
    return status;
}

static inline void await_input(void)
{
    char byte;
    MUST(read(STDIN_FILENO, &byte, 1) >= 0);
}

static inline int perform(const struct scene *scenes, size_t count, int argc, char **argv)
{
    argument = argc > 2 ? argv[2] : "";
    for (const struct scene *scene = scenes; scene < scenes + count; scene++) {
        if (argc == 1 && !scene->needs_help)
            puts(scene->name);
        if (argc > 1 && !strcmp(argv[1], scene->name)) {
            scene->run();
            return 0;
        }
    }
    return argc == 1 ? 0 : 2;
}

#define MAIN(...)                                             \
    int main(int argc, char **argv)                           \
    {                                                         \
        static const struct scene scenes[] = { __VA_ARGS__ }; \
        return perform(scenes, COUNT_OF(scenes), argc, argv); \
    }
