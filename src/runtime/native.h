/*
 * What generated code sees when it runs as x86-64, in a traced process or in the tracer. It is BPF
 * all the same, so the routines serve there too: src/inject/resident/ stands in for the kernel.
 */
#pragma once

#include <stdint.h>

#include "runtime/native_helpers.h"

#define NATIVE_REGISTERS 21 /* the words of struct pt_regs */

/* The context of one firing. It lies on the stack of the thread that fires. */
struct native_firing {
    uint64_t registers[NATIVE_REGISTERS];
    struct resident *resident;
    uint32_t cookie;
    uint32_t cpu;    /* read once, since the thread may move */
    uint32_t signal; /* for raise(), which waits until the firing is over */
    uint32_t error_number;
};

/* What a map's handle points to. It is not in shared memory, so its numbers can be trusted. */
struct native_map {
    uint8_t *values;
    uint32_t entries, key_size, value_size;
    uint32_t bucket_count; /* a power of two for a table, and 0 for an array */
};

enum native_helper {
#define X(name, number) NATIVE_##name = (number),
    NATIVE_HELPERS(X)
#undef X
};

/* What NATIVE_identity can be asked. */
enum native_identity {
    IDENTITY_PID,
    IDENTITY_TID,
    IDENTITY_PPID,
    IDENTITY_UID,
    IDENTITY_GID,
    IDENTITY_THREAD_POINTER,
    IDENTITY_CPU_TIME,
};
