/*
 * What generated code shares with the routines that it calls.
 *
 * The routines (the .bpf.c files here) are BPF global functions, so the verifier checks each once
 * for a program however often it is called. They get the firing's scratch space and numbers: most
 * are offsets into that space, and addresses are numbers too. They cannot fail the verifier for one
 * script and pass for another, because nothing but the settings below varies.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include "runtime/layout.h"
#include "runtime/unwind.h"

#define SCRATCH_ARGUMENTS 32
#define LOOP_WORDS 12

/* The start of a slot. `this->` variables, the record, temporaries and alloca() memory follow. */
struct scratch {
    uint64_t timestamp_ns;   /* of the firing; 0 until it is first needed */
    uint64_t allocated;      /* bytes that alloca() has given out */
    uint64_t owner;          /* names the firing while it passes from one program to the next */
    uint64_t speculation;    /* where the current clause's record goes */
    uint64_t token_position; /* of strtok() */
    uint64_t arguments[SCRATCH_ARGUMENTS]; /* as an adapter set them */
    /* A loop keeps its state here, where the verifier does not follow values, so it converges. */
    uint64_t loop[LOOP_WORDS];
    struct unwinding unwinding;
    struct stack_window window;
    uint64_t fault_statement;
    struct fault_report handled_fault; /* ERROR's arguments, which a fault in ERROR leaves alone */
    struct record_header fault_header;
    struct fault_report fault;
};

/* X(name, operands after the scratch pointer). Each is `uint64_t rt_NAME(struct scratch *, ...)`.
 */
#define RUNTIME_ROUTINES(X) \
    X(commit, 2)            \
    X(speculation, 0)       \
    X(speculate, 2)         \
    X(end_speculation, 3)   \
    X(find_entry, 4)        \
    X(raise_word, 3)        \
    X(allocate, 2)          \
    X(store, 4)             \
    X(compare, 2)           \
    X(find_first, 3)        \
    X(find_last, 3)         \
    X(substring, 4)         \
    X(change_case, 2)       \
    X(next_token, 3)        \
    X(split_path, 2)        \
    X(clean_path, 2)        \
    X(format_integer, 3)    \
    X(parse_integer, 2)     \
    X(format_address, 3)    \
    X(json, 3)              \
    X(descends_from, 2)     \
    X(pid_number, 1)        \
    X(trim_stack, 3)        \
    X(user_stack, 3)        \
    X(user_owner, 1)        \
    X(file_path, 2)         \
    X(cgroup_path, 2)       \
    X(mount_of, 3)          \
    X(name_provider, 3)     \
    X(command_line, 2)

/* The same for those that run before there is scratch space, and take only numbers. */
#define RUNTIME_BARE_ROUTINES(X) \
    X(claim_slot, 0)             \
    X(resume_slot, 1)            \
    X(find_row, 3)               \
    X(operand, 2)                \
    X(extend_operand, 2)         \
    X(wait_at_gate, 1)           \
    X(learn_viewpoint, 0)

enum routine {
#define X(name, operands) ROUTINE_##name,
    RUNTIME_ROUTINES(X)
    RUNTIME_BARE_ROUTINES(X)
#undef X
        ROUTINE_COUNT,
};

/* Numbers that are fixed when a program is linked. Sizes are in bytes. */
#define RUNTIME_SETTINGS(X)                                                          \
    X(scratch_mask) /* an offset into scratch space is under this, as is any size */ \
    X(slot_count)                                                                    \
    X(slot_size)                                                                     \
    X(record_offset)                                                                 \
    X(key_offset)                                                                    \
    X(alloca_offset)                                                                 \
    X(alloca_size)                                                                   \
    X(globals_size)                                                                  \
    X(rows_offset)                                                                   \
    X(rows_size)                                                                     \
    X(constants_end)                                                                 \
    X(code_map_offset)                                                               \
    X(code_map_count)                                                                \
    X(string_size)                                                                   \
    X(record_capacity)                                                               \
    X(largest_record) /* a committed speculation counts as one */                    \
    X(record_policy)                                                                 \
    X(index_offset)                                                                  \
    X(index_mask)                                                                    \
    X(entries_offset)                                                                \
    X(entries_capacity)                                                              \
    X(entries_end)                                                                   \
    X(largest_entry)                                                                 \
    X(speculation_count)                                                             \
    X(speculation_size)                                                              \
    X(in_pid_namespace)

enum setting {
#define X(name) SETTING_##name,
    RUNTIME_SETTINGS(X)
#undef X
    SETTING_COUNT,
};

#define RUNTIME_MAPS(X)                                               \
    X(state)        /* struct control, global variables, constants */ \
    X(cpus)         /* struct cpu_state and the slots, by CPU */      \
    X(records)      /* by CPU * 2 + half */                           \
    X(aggregations) /* likewise */                                    \
    X(speculations)                                                   \
    X(gate_bell) /* wakes the thread that answers at the gate */      \
    X(doorbell)  /* wakes the consumer */                             \
    X(threads)   /* self-> variables */                               \
    X(unwind_nodes)                                                   \
    X(unwind_cache)                                                   \
    X(unwind_processes)                                               \
    X(unwind_notices)                                                 \
    X(command_lines)                                                  \
    X(continuations) /* the later programs of a firing too large for one */

enum map_index {
#define X(name) MAP_##name,
    RUNTIME_MAPS(X)
#undef X
    MAP_FIRST_TABLE, /* the hash tables of dynamic variables follow */
};

/* The values of record_policy. */
enum {
    POLICY_SWITCH,
    POLICY_FILL,
    POLICY_RING,
};

#define SLOTS_OFFSET 256
_Static_assert(sizeof(struct cpu_state) <= SLOTS_OFFSET, "the slots overlap the CPU's state");

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * HASH_MULTIPLIER;
    return hash ^ hash >> 32;
}

/* What lies at an address of the kernel. */
enum code_kind {
    CODE_UNKNOWN, /* BPF programs and trampolines, and whatever was loaded later */
    CODE_ORDINARY,
    CODE_CARRIER, /* it only takes events to tracers */
    CODE_KIND_MASK,
};

/* Says that code of a kind starts here. All kernel code lies in the last 2 GiB. */
static inline uint64_t code_map_entry(uint64_t address, enum code_kind kind)
{
    return (uint64_t)(uint32_t)address << 2 | kind;
}

#define NOT_FOUND UINT64_MAX
#define INTEGER_TEXT_SIZE 72 /* 64 binary digits, a sign and a terminator */
#define ADDRESS_TEXT_SIZE 64
#define COMMAND_LINE_SIZE 256
#define LONGEST_PATH 4096

/* The kinds that rt_format_address() knows. */
enum address_kind {
    ADDRESS_IPV4,
    ADDRESS_IPV6,
    ADDRESS_ETHERNET,
    ADDRESS_INFINIBAND,
};
