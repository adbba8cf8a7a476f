/*
 * The resident: the code that the tracer puts in a process to run clauses there.
 *
 * It is a guest in any thread at any instant, signal handlers included. So it has no libc, no
 * vector registers and no errno, takes no lock that it would wait on for ever, and never touches an
 * address that a script gave it: the kernel copies from those, and says if they are bad.
 *
 * Its memory is a page of `struct resident`, then its image, then the compiled clauses. A forked
 * child finds that page zeroed, so probes do nothing there. The script's maps are in a *world*,
 * which the process shares with the tracer. The same image also serves in the tracer itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "runtime/native.h"
#include "runtime/scratch.h"

#define RESIDENT_PAGE 4096
#define RESIDENT_MAPS 64
#define RESIDENT_ANCESTORS 64

/* The image starts with this. Each member is an offset from there. */
struct resident_exports {
    uint32_t hook;   /* the `entry` of inject/patches.h */
    uint32_t resume; /* where a hook that no trampoline made returns to */
    uint32_t run;    /* a resident_run */
    uint32_t helpers[NATIVE_HELPER_LIMIT];
};

typedef uint64_t native_program(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                struct native_firing *firing);

/* Fires a program whose probe has no place in any code. The firing's resident must be set. */
typedef void resident_run(struct native_firing *firing, native_program *program);

/* Hooks that the resident has for itself. Every row's offset is above these cookies. */
enum errand {
    ERRAND_NONE,
    ERRAND_LOADER = 2, /* the dynamic loader has mapped or unmapped something */
    ERRAND_PAUSE = 4,
    ERRAND_EXEC = 6,
    ERRAND_SPAWN = 8, /* until ERRAND_SPAWNED, another process may be running in this memory */
    ERRAND_SPAWNED = 10,
    ERRAND_PRCTL = 12, /* these two watch for seccomp */
    ERRAND_SYSCALL = 14,
    ERRAND_UNKNOWN_CODE = 16,
    ERRAND_FORK = 18,
    ERRAND_FORKED = 20,
    ERRAND_LIMIT,
};

/* Added to the offset of a row whose guard is ROW_IF_OUTSIDE. */
#define COOKIE_HAS_GUARD 1

enum bell_reason {
    BELL_RECORDS = 1,
    BELL_GATE = 2,
};

enum gate_turn {
    GATE_FREE,
    GATE_TAKEN,
    GATE_ASKED,    /* the tracer's turn */
    GATE_MAP,      /* the thread is to map code at `address`, and ask again with the result there */
    GATE_ANSWERED, /* it may go on */
};

#define POST_OWNER_DIED 0x40000000U /* the kernel's FUTEX_OWNER_DIED */

/* The start of a world: how the process and the tracer reach each other. */
struct post {
    uint32_t owner;         /* a robust futex of the tracer's */
    uint32_t regions, view; /* the first node of the list of code, and the owner of its names */
    uint32_t is_confined;   /* the process has taken on a seccomp filter */
    _Alignas(64) uint32_t bell;
    uint32_t turn;
    uint32_t errand, tid;
    uint64_t thread_pointer, argument;
    uint64_t address, size;
    uint64_t misses;        /* waits at the gate that ran out */
    uint32_t is_unattended; /* so nobody else waits until the tracer clears this */
};

#define THREAD_WAYS 16
#define THREAD_SETS 1024

/* In place of a thread pointer that is not known yet. */
#define THREAD_AFTER_EXEC 1

/* The world has a tid for each of these, and then the entries, each with its self-> variables. */
struct thread_entry {
    uint64_t thread_pointer; /* plus 1; tells it from an earlier thread with its tid */
    uint64_t stack_bottom;   /* from here up to the thread pointer is known to be readable; or 0 */
};

struct thread_table {
    uint32_t hand; /* where the search for threads that have ended goes on */
    _Alignas(64) uint32_t tids[THREAD_SETS * THREAD_WAYS];
};

/* A table is this, its buckets and its elements. Elements are numbered from 1. */
struct table_head {
    uint64_t free; /* a count of changes, above the number of the first free element */
    uint64_t used; /* elements that have ever been given out */
};

struct table_bucket {
    uint32_t lock, first;
    uint64_t removals;
};

/* The key and the value follow. */
struct table_element {
    uint32_t next, unused;
};

static inline uint64_t table_element_size(const struct native_map *map)
{
    return sizeof(struct table_element) + map->key_size + map->value_size;
}

static inline uint64_t table_elements_offset(const struct native_map *map)
{
    return sizeof(struct table_head) + (uint64_t)map->bucket_count * sizeof(struct table_bucket);
}

/* NULL if the number is out of range. */
static inline struct table_element *table_element_at(const struct native_map *map, uint32_t number)
{
    if (number - 1 >= map->entries)
        return NULL;
    return (void *)(map->values + table_elements_offset(map) +
                    (number - 1) * table_element_size(map));
}

#define WORLD_NODES 16384

struct memory_range {
    uint64_t start, size;
};

/* How to ask the C library what it already knows. An offset of 0 means that the kernel is asked. */
struct thread_layout {
    int64_t tid_offset, cpu_offset; /* from the thread pointer */
};

struct resident {
    uint32_t is_live;
    uint32_t spawners; /* threads between ERRAND_SPAWN and ERRAND_SPAWNED */
    struct post *post;
    native_program *program;
    struct thread_layout layout;
    uint32_t cpu_count, slot_count;
    bool is_tracer; /* then scripts read only their own memory, which a process may have steered */
    bool is_confined; /* a system call could kill it */
    bool is_starved;  /* a wait for a slot has run out */

    uint32_t pid, own_pid; /* as the tracer and as the process number it */
    uint32_t ancestors[RESIDENT_ANCESTORS];
    int (*clock_gettime)(int clock, void *time); /* the vDSO's, or NULL */
    int64_t clock_offset_ns;
    uint64_t random, asked_about_code_ns;

    struct memory_range own[2];
    struct memory_range main_stack, code;
    const uint8_t *rows;
    uint64_t rows_size;
    struct thread_table *threads;
    uint64_t thread_size; /* of an entry with its variables */
    const union unwind_node *nodes;
    struct cached_rule *rules;
    struct native_map maps[RESIDENT_MAPS];
};

_Static_assert(sizeof(struct resident) <= RESIDENT_PAGE, "the resident outgrows its page");
