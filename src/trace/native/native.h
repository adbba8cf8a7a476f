/*
 * The part of a run that happens outside the kernel: clauses that run inside traced processes, and
 * those that the tracer runs itself, because they share variables with them or it has no privilege.
 */
#pragma once

#include "inject/injection.h"
#include "trace/native/groups.h"
#include "trace/user/user.h"

typedef VEC(struct hook) hook_list;

/* What is done to one file, wherever and however often the process maps it. */
struct file_plan {
    struct user_file *file;
    hook_list hooks; /* those of probes, and then the errands */
    size_t errand_count;
    size_t idle_count; /* hooks that got no patch, of probes that have gone to uprobes since */
    VEC(uint64_t) semaphores;
    struct graft_plan graft;
    struct arena arena;
    bool is_final;
};

/* Slots that have been busy whenever the tracer looked. */
struct slot_watch {
    uint32_t *suspects; /* a mask for each CPU */
    uint64_t since_ns;  /* 0 if there are none */
    unsigned failures;
};

/* A process that the script names. */
struct residence {
    pid_t pid;
    int pidfd;
    const char *obstacle; /* why no clause can run inside it */
    bool has_own_namespaces;
    struct foreign_patches foreign;
    struct user_process first_seen;

    bool is_chosen; /* clauses run inside it */
    VEC(struct file_plan *) plans;
    struct row_memory rows;
    struct world *world;
    struct injection *injection; /* NULL while it runs a program that takes none */
    struct world_tables *tables;
    struct slot_watch watch;
    uint64_t misses_seen;
    uint64_t lodged_ns,
        executed_ns; /* the last time of each; perf tells of the second, or nobody */
    bool has_layout, has_ended;
};

struct native_run {
    struct run *run;
    struct arena arena; /* once tracing has begun, only user/late.c's thread uses it */
    struct groups groups;
    bool is_settled; /* each group has its place, and probes that turn up must follow it */
    VEC(struct residence *) residences;
    bpf_code program; /* of FIRING_INSIDE */

    struct world *home; /* the tracer's own; NULL if it runs no clause */
    int records_fd, gate_fd;
};

static inline struct clause_needs *needs_of_clause(const struct native_run *native,
                                                   const struct clause *clause)
{
    return &native->groups.clauses[clause->index];
}

/* native.c */

/* For one with a world. */
bool residence_has_ended(struct residence *residence);
/* Adds its buffers to run->memory. */
void add_world_buffers(struct run *run, const struct world *world, bool is_untrusted);
bool link_natively(const struct run *run, const struct planned_firing *planned, struct arena *arena,
                   bpf_code *code, struct error *err);

/* residences.c */

/* NULL if the run has settled without it. */
struct residence *residence_of(struct native_run *native, pid_t pid);
/* Why nothing can run inside the program that the process runs now, or NULL. */
const char *program_obstacle(struct native_run *native, const struct user_process *process);
/* A context that has been put aside may be in the midst of a patch, and cannot be found. */
bool may_preempt_coroutines(const struct user_process *process);
/* Fails if another tracer's patch lies where a uprobe would go. */
bool check_uprobe_place(struct native_run *native, const struct user_probe *probe, uint64_t address,
                        struct error *err);

/* ways.c */

/* Gives each probe a residence, or else a reason. The first call settles the run. */
void choose_ways(struct native_run *native, const placed_list *probes);
/* Whether the clause's variables are inside a process, or are in the kernel. */
bool is_bound_inside(const struct native_run *native, const struct clause *clause);
bool is_bound_to_kernel(const struct native_run *native, const struct clause *clause);

bool must_stay_inside(const struct native_run *native, const struct placed_probe *one);

/* files.c */

/* NULL unless the clauses run inside the process at that point of the probe. */
struct hook *hook_at_point(const struct placed_probe *one, size_t index);
struct file_plan *find_plan(const struct residence *residence, const struct user_file *file);
/* Plans the patches for those of the probes that are in the file, and sets their hooks. */
struct file_plan *plan_file(struct native_run *native, struct residence *residence,
                            const struct user_process *process, const struct loaded_file *loaded,
                            const placed_list *probes);
void forget_plans(struct residence *residence);

/* errands.c */

void add_errands(struct arena *arena, const struct user_process *process,
                 const struct loaded_file *loaded, hook_list *hooks);
bool has_errands(const struct user_process *process, const struct loaded_file *loaded);
/* False if the C library is not loaded yet, or does not say. */
bool find_thread_layout(const struct user_process *process, int memory,
                        struct thread_layout *layout);

/* abandoned.c: from user/late.c's thread. Says whether it wants to be called again at once. */

bool watch_slots(struct native_run *native);

/* lodging.c: from user/late.c's thread. `rematch` places the probes of what is newly mapped. */

struct rematcher {
    void (*rematch)(void *context, pid_t pid);
    void *context;
};

void answer_residences(struct native_run *native, struct rematcher rematcher);
/* For an exec that passed no gate, as one does that bypasses the C library. */
void notice_unseen_execs(struct native_run *native, struct rematcher rematcher);
/* For code that was mapped before the process could tell of it. */
void catch_up_residences(struct native_run *native);
