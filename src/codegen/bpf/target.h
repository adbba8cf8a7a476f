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
    SOURCE_FIELD,         /* the `size` bytes at `offset` in the context */
    SOURCE_FIELD_COPY,    /* the same, where they are not aligned */
    SOURCE_FIELD_ADDRESS, /* their address */
    SOURCE_FIELD_LOCATED, /* the address that the 16 bits there give, counted from `inner_offset` */
    SOURCE_COOKIE,        /* the number that was given when attaching */
};

struct value_source {
    enum source_kind kind;
    uint16_t offset, inner_offset;
    const struct type *type; /* if the verifier knows the word as a pointer to this structure */
    uint8_t size;
    bool is_signed;
};

/*
 * In all but the first, the selector is the offset of a row (runtime/rows.h), and argument 0 is the
 * address of the registers that its operands name.
 */
enum event_place {
    EVENT_IN_KERNEL,
    EVENT_IN_PROCESS,     /* a pointer without a space is the process's if it can be */
    EVENT_IN_PACKET_PATH, /* there is no process, so every pointer is the kernel's */
};

struct event_access {
    enum event_place place;
    struct value_source arguments[PROBE_MAX_ARGUMENTS];
    struct value_source selector;
    struct value_source result; /* of a system call, which gives errno */
    /* It fires too seldom for faster code to repay reading BTF. */
    bool is_rare;
    bool is_native;    /* it runs as x86-64, in a process: see runtime/native.h */
    bool has_weight;   /* argument 1 says how many firings this one stands for, to count() */
    bool is_interrupt; /* its stack is that of the code that it interrupted */
    bool is_function;  /* it enters or leaves one */
    bool is_shared;    /* perf passes it on to other listeners only if the program returns 1 */
};

/* What makes a program better, where the kernel accepts it. */
struct liberties {
    /* Read kernel memory with plain loads where the verifier can follow the pointer's type. */
    bool direct_loads;
    /* Wait for a page of the process that is not in memory yet. */
    bool may_sleep;
};

/* Of code_map_entry(), rising. It is empty if the kernel hides its addresses. */
typedef VEC(uint64_t) code_map;

struct kernel_target {
    struct kernel_types *types;
    uint32_t cpu_count;
    bool in_pid_namespace;
    code_map (*map_code)(void *context); /* asked only if a script reads the stack */
    void *context;
    /* Thread storage is allocated at first use, so self-> variables then go in the tables. */
    bool forbids_allocation;
};

/* Both fail with a message that names what this kernel lacks. */
bool target_structure(const struct kernel_target *target, const char *name,
                      const struct type **type, struct error *err);
bool target_offset(const struct kernel_target *target, const char *structure, const char *path,
                   int32_t *offset, struct error *err);
