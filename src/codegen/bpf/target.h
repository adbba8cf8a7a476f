/* What code that runs in the kernel needs to know about it and about the event that runs it. */
#pragma once

#include "base/error.h"
#include "dlang/probe.h"
#include "types/btf.h"

enum source_kind {
    SOURCE_ZERO,
    SOURCE_CONTEXT,       /* the word at `offset` in the program's context */
    SOURCE_CONTEXT_COPY,  /* the same, where the verifier would refuse a load */
    SOURCE_STACK,         /* that word is the stack pointer: the word at `inner_offset` from it */
    SOURCE_POINTED,       /* that word is a trusted pointer: the word at `inner_offset` from it */
    SOURCE_USER_REGISTER, /* the word at `offset` in the thread's saved struct pt_regs */
    SOURCE_COOKIE,        /* the number that was given when attaching */
};

struct value_source {
    enum source_kind kind;
    uint16_t offset, inner_offset;
    const struct type *type; /* if the verifier knows the word as a pointer to this structure */
};

struct event_access {
    struct value_source arguments[PROBE_MAX_ARGUMENTS];
    struct value_source selector;
    struct value_source result; /* of a system call, which gives errno */
    /* It fires too seldom for faster code to repay reading BTF. */
    bool is_rare;
};

/* What makes a program better, where the kernel accepts it. */
struct liberties {
    /* Read kernel memory with plain loads where the verifier can follow the pointer's type. */
    bool direct_loads;
    /* Wait for a page of the process that is not in memory yet. */
    bool may_sleep;
};

struct kernel_target {
    struct kernel_types *types;
    uint32_t cpu_count;
    bool in_pid_namespace;
};

/* Both fail with a message that names what this kernel lacks. */
bool target_structure(const struct kernel_target *target, const char *name,
                      const struct type **type, struct error *err);
bool target_offset(const struct kernel_target *target, const char *structure, const char *path,
                   int32_t *offset, struct error *err);
