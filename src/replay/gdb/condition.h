/*
 * Conditions of breakpoints, in gdb's agent bytecode. Judging them here saves a round trip for each
 * miss, and in reverse a whole search. gdb judges again each that we let through.
 */
#pragma once

#include "base/reader.h"
#include "base/util.h"

struct condition_subject {
    void *context;
    bool (*read_register)(void *context, uint64_t number, uint64_t *value);
    bool (*read_memory)(void *context, uint64_t address, void *bytes, size_t size);
};

/* From "Xlength,bytes" once or more, the way they come in a Z0 packet. NULL if there are none. */
void *condition_parse(struct reader *packet);

/* False only if every one of them is surely false. */
bool condition_may_hold(const void *condition, struct condition_subject subject);
