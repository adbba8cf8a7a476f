/* Fires the probes of probes.d. While one is off, not even its arguments are loaded. */
#pragma once

#include "net/engine/types.h"

#include <unstir_probes.h>

/* The benchmark builds the engine both ways, to count what probes that are off cost. */
#ifdef WITHOUT_PROBES
#define IS_ON(probe) 0
#else
#define IS_ON(probe) __builtin_expect(UNSTIR_##probe##_ENABLED(), 0)
#endif

#define FIRE(probe, ...)                 \
    do {                                 \
        if (IS_ON(probe))                \
            UNSTIR_##probe(__VA_ARGS__); \
    } while (0)
