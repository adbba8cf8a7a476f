/*
 * The code generator: typed tree in, BPF programs and the memory they need out.
 *
 * The unit is a *firing*: everything that runs when one event occurs. Its clauses are compiled in
 * line, one after another, and cut into several programs if they are many. `lower/` turns the tree
 * into the intermediate form of `ir/`, and `bpf/` turns that into programs for the kernel.
 *
 * The verifier must accept every script, in time that grows linearly. It follows each path with
 * what it knows of registers and stack, and stops where it has been before. So nothing that it
 * tracks outlives a statement: variables live in maps, a value chosen by a branch is mixed with a
 * zero that it cannot see, offsets are bounded right where they are used, and loops are left to
 * routines that it checks once.
 */
#pragma once

#include "codegen/bpf/link.h"
#include "codegen/lower/storage.h"
#include "codegen/schema.h"
#include "dlang/options.h"

/* One probe of an event. The selector tells which of them is firing. */
struct selectable {
    const struct probe *probe;
    uint32_t selector;
    const char *view; /* the text of its enabling's view, or NULL */
};

struct enabling {
    const struct clause *clause;
    VEC(struct selectable) probes; /* empty where rows tell the probes apart */
    /* An adapter for this clause alone, whose arguments must follow from the event. May be NULL. */
    const struct clause *view;
};

enum firing_role {
    FIRING_PROBES,
    FIRING_BEGIN,
    FIRING_END,
    FIRING_SETUP,          /* has no clauses; runs once, in the tracer, before BEGIN */
    FIRING_CONTEXT_SWITCH, /* has no clauses; keeps vtimestamp */
    FIRING_GATE,           /* has no clauses; holds a process that has mapped new code */
};

struct firing {
    enum firing_role role;
    struct event_access event;
    const struct clause *adapter;   /* may be NULL */
    bool is_silent;                 /* only the adapter runs */
    VEC(struct enabling) enablings; /* in the program's order */
};

struct map_spec {
    enum bpf_map_type type;
    uint32_t key_size, value_size;
    uint32_t entries; /* 0 if no program uses the map */
    uint32_t flags;
    const char *purpose; /* for messages, with the option that sizes it */
};

/* Everything but the programs. */
struct image {
    const struct schema *schema;
    struct geometry geometry;
    struct type_info types;
    VEC(struct map_spec) maps; /* by enum map_index; each firing has its own MAP_continuations */
    const uint8_t *constants;  /* to be copied into MAP_state */
    uint32_t constants_offset, constants_size;
    uint32_t rows_offset, rows_size;         /* of runtime/rows.h's memory in MAP_state */
    uint32_t code_map_offset, code_map_size; /* kernel addresses, among the constants */
    const struct storage *storage;           /* where each variable lives */
    struct map_spec native_records;          /* in place of MAP_records, outside the kernel */
    uint32_t native_record_capacity;
    bool walks_user_stacks;
    uint32_t facts_offset; /* of runtime/facts.h's table in MAP_state; 0 if no clause reads it */
};

typedef VEC(struct linked_program) program_chain;

struct codegen;

/* The program must be whole, its adapters included. The arguments must outlive the result. */
struct codegen *codegen_create(struct arena *arena, const struct program *program,
                               const struct options *options, const struct kernel_target *target);

/* Whether the clause can tell which thread it runs in, or what that thread was doing. */
bool clause_observes_thread(const struct clause *clause);

bool clause_reads_process(const struct clause *clause);

/* Through stack(), caller or stackdepth. */
bool clause_reads_kernel_stack(const struct clause *clause);
/* Through ustack(), jstack(), ucaller, ustackdepth or uregs[]. */
bool clause_reads_user_stack(const struct clause *clause);
/* Whether it needs to know what a process has mapped: for a stack, ufunc(), %A and their kin. */
bool clause_names_user_addresses(const struct clause *clause);

/* What a clause does that bears on where it can run. Each text names one such thing, or is NULL. */
struct clause_ties {
    const char *to_kernel;     /* only the kernel can do it */
    const char *to_trust;      /* the tracer does it, so no other user's process may ask for it */
    const char *to_namespaces; /* a process would give it in the numbers of its own namespaces */
    bool speculates, exits;
    bool keeps_own_address; /* of the script's memory, in a variable that outlasts the firing */
};

struct clause_ties clause_ties(const struct clause *clause);

/* A bit for each raw argument that it reads. */
uint32_t clause_used_arguments(const struct clause *clause);

/* Compiles the ERROR clauses. Call it first. */
bool codegen_add_handler(struct codegen *codegen, const struct firing *firing, struct error *err);
/* Firings are numbered from 0, in the order of these calls. The firing must outlive the codegen. */
bool codegen_add(struct codegen *codegen, const struct firing *firing, struct error *err);
/* Whether what was added so far depends on a firing of this role. */
bool codegen_needs(const struct codegen *codegen, enum firing_role role);

/* Makes room for runtime/rows.h's memory. */
void codegen_reserve_rows(struct codegen *codegen, uint64_t size);

/* Settles sizes, once every firing is added. */
bool codegen_finish(struct codegen *codegen, struct image *image, struct error *err);

/* Program i of the chain belongs in slot i of MAP_continuations. A native firing has only one. */
bool codegen_link(const struct codegen *codegen, struct arena *arena, size_t firing,
                  struct liberties liberties, program_chain *chain, struct error *err);

/* Prints the intermediate form of everything that was added. */
void codegen_print(const struct codegen *codegen, FILE *out);
