/* The instructions that a probe in a process is put on, and where its arguments are at each. */
#pragma once

#include "provider/user/probes.h"

struct probe_point {
    uint64_t address, semaphore; /* in the file; the second may be 0 */
    bool hooks_return;           /* a uretprobe, set at the function's entry */
    enum row_guard guard;
    uint8_t condition;
    struct operand target;
    uint64_t function_address, function_size;
    const struct operand *operands; /* by argument; those past the last are 0 */
    size_t operand_count;
};

typedef VEC(struct probe_point) probe_points;

/* What the probe's clauses do. */
struct probe_needs {
    uint32_t used_arguments;
    bool sees_place; /* they could tell if the probe stood a few instructions further on */
};

/* Fails, saying why, if the probe cannot fire as it should. A function may well have no return. */
bool find_points(const struct user_probe *probe, struct probe_needs needs, struct arena *arena,
                 probe_points *points, struct error *err);
