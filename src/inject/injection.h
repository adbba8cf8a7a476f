/* A script's code inside one program that a process runs: its station, and a graft on each file. */
#pragma once

#include "inject/journal.h"
#include "inject/keeper.h"
#include "inject/station.h"

/* The probes of one file. */
struct graft_plan {
    struct elf_file *file;
    const struct patch_plan *patches;
    const uint64_t *semaphores; /* addresses in the file */
    size_t semaphore_count;
};

struct graft {
    const struct graft_plan *plan;
    uint64_t bias, island;
    bool is_loaded;
    size_t first_change, end_change;
};

struct injection {
    pid_t pid;
    struct world *world;
    int memory;
    uint64_t station;
    struct journal journal;
    struct keeper *keeper; /* NULL until a breakpoint is needed */
    VEC(struct graft) grafts;
};

/* NULL on failure. `clock_offset_ns` is as in struct shared_memory. */
struct injection *injection_begin(struct frozen *frozen, struct world *world,
                                  const bpf_code *program, int64_t clock_offset_ns,
                                  struct error *err);
/* Leaves the process as it was found. `is_held` is as for freeze_held(). */
bool injection_undo(struct injection *injection, bool is_held, struct error *err);
/* The same for one that is frozen, and whose breakpoints have not been armed. */
void injection_abandon(struct injection *injection, struct frozen *frozen);
/* Accepts NULL. */
void injection_free(struct injection *injection);

/* Every thread must have its thread pointer by now. */
void injection_set_layout(struct injection *injection, struct thread_layout layout);

/* Has the process's one thread come to the gate before it does anything else. */
void injection_pause(struct injection *injection, struct frozen *frozen);

/* graft.c */

bool injection_has_graft(const struct injection *injection, const struct elf_file *file,
                         uint64_t bias);
/* Without `frozen`, a thread must be at the gate, and none may have run the file's code yet. */
bool injection_graft(struct injection *injection, struct frozen *frozen,
                     const struct graft_plan *plan, uint64_t bias, struct error *err);
/* For one whose file has been unloaded. */
void injection_drop(struct injection *injection, struct graft *graft);
