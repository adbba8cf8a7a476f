/*
 * Patches the test's own code. The oracle is the processor: a child that single-steps the unpatched
 * code counts how often each hook should fire.
 */
#pragma once

#include "inject/patches.h"

/* What it computes must not depend on the patches. */
typedef uint64_t workload(void);

struct subject {
    struct arena arena;
    struct elf_file *file;
    uint64_t bias;
    VEC(struct hook) hooks;
    VEC(uint64_t) pinned;
    bool allows_breakpoints;
    struct island island;
};

struct subject subject_open(const char *path);
/* The loaded file that holds the address. */
struct subject subject_around(const void *address);
void subject_close(struct subject *subject);
#define AUTO_SUBJECT __attribute__((cleanup(subject_close)))

/* These take addresses of the file. */
void add_hook(struct subject *subject, uint64_t address, uint8_t condition);
void add_return_hooks(struct subject *subject, const struct surveyed_function *function);

/* Plans, and builds an island that is mapped near the file. */
void subject_plan(struct subject *subject);

/* Fails unless the result and every hook's count are right. Gives how many hooks ever fired. */
size_t check_firings(struct subject *subject, workload *run);

/* Fails unless the result is right when the patches come, or go, before any one instruction. */
void check_interruptions(struct subject *subject, workload *run);
