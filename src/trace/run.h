/* The state of one run, which each of its stages adds to. */
#pragma once

#include "consumer/consumer.h"
#include "kernel/attach.h"
#include "kernel/doorbell.h"
#include "process/child.h"
#include "provider/catalog.h"
#include "symbols/kallsyms.h"
#include "trace/trace.h"
#include "trace/user_stacks.h"

#define PRIVILEGE "root (try sudo), or CAP_BPF and CAP_PERFMON outside any user namespace"

/* A site with its clauses. Its place in the list is its number in the code generator. */
struct planned_firing {
    const struct site *site;
    struct firing firing;
    int program_fd;                /* of the first program of its chain */
    bool is_speculative;           /* no probe needs it yet, so the run can do without it */
    const struct error *refusal;   /* why it then has no program */
    struct local_station *station; /* in place of a program, if the tracer runs it itself */
};

struct shared_region {
    void *start;
    size_t size;
};

struct run {
    struct trace_request *request;
    struct arena *arena;
    struct options *options;
    struct kernel_target target;
    struct catalog *catalog;
    struct kallsyms *kallsyms;
    child_list children;
    bool is_privileged; /* without that, nothing runs in the kernel */

    /* recorded/: these are set only for a run over a recording. */
    const struct census *recording;
    const struct source *recording_library;
    bool (*plan_recorded_hooks)(struct run *run, struct error *err);

    /* compile.c */
    struct compiler_host compiler_host;
    struct compiler *compiler;
    const struct program *program;
    size_t *match_counts; /* by source */

    /* plan.c */
    VEC(struct planned_firing *) firings;
    struct user_run *user;     /* NULL unless the script is about probes inside processes */
    struct native_run *native; /* likewise, unless the run has no privilege */
    uint64_t rows_size;
    struct codegen *codegen;
    struct image image;

    /* load.c */
    VEC(int) descriptors;
    VEC(struct shared_region) regions;
    int *map_fds;
    struct shared_memory memory;
    struct doorbell doorbell;
    struct attachments *attachments;

    struct user_stacks *user_stacks; /* NULL unless the script names addresses of processes */
};

static inline bool may_use_uprobes(const struct run *run)
{
    return run->is_privileged && run->options->inprocess != INPROCESS_ON;
}

/* The stages, in order. */
bool compile_sources(struct run *run, struct error *err);
bool plan_firings(struct run *run, struct error *err);
bool load_firings(struct run *run, struct error *err);
bool follow_probes(struct run *run, int *exit_status, struct error *err);
/* Undoes load_firings(), however far it got. */
void unload_firings(struct run *run);

/* user/: what the stages do for probes inside processes, if there are any. */
bool plan_user_firings(struct run *run, struct error *err);
void explain_user_probes(const struct run *run);
size_t user_attachment_steps(const struct run *run);
bool attach_user_probes(struct run *run, struct error *err);
bool latecomers_start(struct run *run, struct error *err);
void latecomers_stop(struct run *run);
void close_user_probes(struct run *run);

/* native/: what they do for clauses that run outside the kernel, if there are any. */
bool check_privilege(const struct run *run, struct error *err);
/* These go around plan_user_firings(). The first also discards an earlier plan. */
bool native_begin_plan(struct run *run, struct error *err);
void native_end_plan(struct run *run);

enum lodging {
    LODGED,
    MUST_PLAN_AGAIN, /* a process has refused, and will get uprobes */
    CANNOT_LODGE,
};

enum lodging native_move_in(struct run *run, struct error *err);
/* After user_stacks_open(). Adds to run->memory. */
bool native_open(struct run *run, struct error *err);
/* Polls as readable when records are urgent; or -1. */
int native_doorbell(const struct run *run);
/* Passes the wall clock to the processes, and their exit() back. */
void native_relay(struct run *run);
void native_set_activity(struct run *run, enum activity activity);
/* In after BEGIN, and out before END. */
bool native_carry_variables(struct run *run, bool is_going_in, struct error *err);
void native_move_out(struct run *run, bool ends_run);
void native_close(struct run *run);

/* From here on, SIGINT and SIGTERM wait for follow_probes(). */
void hold_stop_signals(void);

/* Says on standard error how many probes each source has matched. */
void report_matches(const struct run *run);
/* Fails if the output format cannot show what the script records. */
bool check_format(const struct run *run, struct error *err);

/* -v, after plan_firings(). */
void explain_plan(const struct run *run);

/* For struct kernel_target; the context is the run. */
code_map map_kernel_code(void *context);

/* -l, in place of the stages after compile_sources(). */
bool list_probes(struct run *run, struct error *err);
