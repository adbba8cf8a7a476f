/* A library that app.c loads late. Its constructor is the first thing that a probe could miss. */
#include "app_probes.h"

long plugin_work(long n);

__attribute__((noinline)) long plugin_work(long n)
{
    __asm__ volatile("" : "+r"(n));
    return n * 2;
}

__attribute__((constructor)) static void plugin_start(void)
{
    if (PLUGIN9_LOADED_ENABLED())
        PLUGIN9_LOADED(5);
    plugin_work(1);
}
