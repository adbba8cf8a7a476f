/* Something to trace with the pid and USDT providers. Each argument is a step, done in turn. */
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app_probes.h"

#define KEPT __attribute__((noinline, used))
#define OPAQUE(value) __asm__ volatile("" : "+r"(value) : : "memory")

long add(long a, long b);
long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j);
long countdown(long n);
long relay(long n);
long leap(long n);
long seldom(long n);
void mark(int n);

static jmp_buf landing;

KEPT long add(long a, long b)
{
    OPAQUE(a);
    return a + b;
}

KEPT long ten(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j)
{
    OPAQUE(a);
    return a + b + c + d + e + f + g + h + i + j;
}

KEPT long countdown(long n) /* NOLINT(misc-no-recursion) */
{
    long below = n ? countdown(n - 1) : 0;
    OPAQUE(below);
    return below + n;
}

KEPT long relay(long n)
{
    OPAQUE(n);
    return add(n, 1);
}

KEPT long leap(long n)
{
    OPAQUE(n);
    if (n % 2)
        longjmp(landing, 1);
    return n;
}

__attribute__((cold)) KEPT static long complain(long n)
{
    OPAQUE(n);
    return -n;
}

KEPT long seldom(long n)
{
    long result = add(n, 0);
    if (result % 3 == 0) {
        result = complain(result) + n;
        OPAQUE(result);
        return result - 1;
    }
    return result + n;
}

KEPT void mark(int n)
{
    APP_STEP_TAKEN(n, "left");
    if (n % 2)
        APP_STEP_TAKEN(n, "right");
}

static void calls(void)
{
    long first = 1;
    OPAQUE(first);
    long sum = add(first, 41) + ten(first, 2, 3, 4, 5, 6, 7, 8, 9, 10);
    sum += countdown(first + 2) + relay(first + 99);
    printf("%ld\n", sum);
}

static void leaps(void)
{
    static long round, sum;
    for (round = 0; round < 10; round++)
        if (!setjmp(landing))
            sum += leap(round);
    printf("%ld\n", sum);
}

static void rarely(void)
{
    long sum = 0;
    for (long n = 1; n <= 9; n++)
        sum += seldom(n);
    printf("%ld\n", sum);
}

static void measure(void)
{
    const char *text = "a needle";
    OPAQUE(text);
    printf("%zu\n", strlen(text));
}

static void *add_often(void *unused)
{
    for (long i = 0; i < 100; i++)
        add(i, 0);
    return unused;
}

static void threads(void)
{
    pthread_t started[4];
    for (size_t i = 0; i < 4; i++)
        pthread_create(&started[i], NULL, add_often, NULL);
    for (size_t i = 0; i < 4; i++)
        pthread_join(started[i], NULL);
}

static void marks(void)
{
    for (int n = 1; n <= 2; n++)
        mark(n);
}

static void guard(void)
{
    printf("%s\n", APP_GUARDED_ENABLED() ? "on" : "off");
    if (APP_GUARDED_ENABLED())
        APP_GUARDED(-7);
}

/* The child does the steps that are left, and then the parent does. */
static void split(void)
{
    pid_t child = fork();
    if (child)
        waitpid(child, NULL, 0);
}

static void wait_for_line(void)
{
    printf("waiting\n");
    (void)fflush(stdout);
    for (int byte = 0; byte != '\n' && byte != EOF;)
        byte = getchar();
}

#ifndef IS_STATIC
static void load(void)
{
    void *plugin = dlopen("libplugin.so.1", RTLD_NOW);
    if (!plugin)
        exit(3);
    long (*work)(long) = (long (*)(long))dlsym(plugin, "plugin_work");
    printf("%ld\n", work(20));
    dlclose(plugin);
}
#endif

static const struct {
    const char *name;
    void (*run)(void);
} steps[] = {
    { "calls", calls },     { "leaps", leaps },     { "rarely", rarely },
    { "measure", measure }, { "threads", threads }, { "marks", marks },
    { "guard", guard },     { "fork", split },      { "wait", wait_for_line },
#ifndef IS_STATIC
    { "load", load },
#endif
};

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "exec") == 0)
            return execvp(argv[i + 1], argv + i + 1);
        size_t step = 0;
        while (strcmp(steps[step].name, argv[i]) != 0)
            if (++step == sizeof(steps) / sizeof(steps[0]))
                return 2;
        steps[step].run();
        (void)fflush(stdout);
    }
    return 0;
}
