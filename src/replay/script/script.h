/*
 * Runs a compiled D script over a recording.
 *
 * Clauses are x86-64, as they are inside a live process, and run on a *stage*: a part of the
 * reserved range with its own code, stack and data. Every host of the replay has the stage, and so
 * have we, at the same addresses. Only one thread runs at a time, so all share one world, and a
 * variable means the same in every process.
 *
 * A probe in the program's code is a *hook* in its translation. Hooks, and the system calls that
 * the agent replays, fire in the host with no stop. Whatever the replay stops for anyway fires
 * here. Hooks count no ticks and touch none of the program's memory, so the run is as recorded.
 *
 * Nothing depends on the speed of the replay. Time is the recording's, and a firing that needs the
 * consumer waits for it, so no record is dropped.
 *
 * This header names nothing of the log's or of the compiler's, since their words clash.
 */
#pragma once

#include <linux/bpf.h>

#include "inject/resident/resident.h"
#include "replay/script/census.h"
#include "replay/script/sources.h"

/* A row, and the instruction that fires it. Those of one instruction fire in the list's order. */
struct script_place {
    uint64_t file, offset;
    uint32_t row;
    bool only_counts; /* in $target, and so its firings can be added up and made as one */
};

struct script_timer {
    uint64_t interval_ns;
    bool needs_thread; /* it does not fire while all wait */
};

struct script_watch {
    pid_t pid;
    uint32_t file; /* or 0 */
    /* In a file, it counts from where the file would begin if it were all mapped as its code is. */
    uint64_t address;
    uint64_t size;
};

/* Executable memory. */
struct script_code {
    uint64_t start, end, offset;
    const struct census_file *file; /* NULL if it is a JIT compiler's */
};

struct script_process {
    pid_t pid;
    VEC(struct script_code) codes;
};

/* What the script needs of the tracer. */
struct script_client {
    void *context;
    /* Makes the script's world at the start of the file and at the address, and describes it. */
    bool (*make_world)(void *context, int fd, uint64_t address, struct resident *resident,
                       struct error *err);
    /* Has the consumer take all that has been recorded. False ends the run. */
    bool (*consume)(void *context, struct error *err);
    /* Has it take only the aggregations. */
    void (*gather)(void *context);
    /* Called several times a second. True ends the run. */
    bool (*is_interrupted)(void *context);
    /* Puts the process's unwind tables in the world. */
    void (*furnish)(void *context, const struct script_process *process);
    /* What the program wrote to stream 1 or 2. May be NULL. False, with errno, ends the run. */
    bool (*echo)(void *context, int stream, const void *bytes, size_t size);
};

struct script_plan {
    const struct census *census;
    struct script_program {
        const struct bpf_insn *items;
        size_t count; /* may be 0 */
    } programs[SCRIPT_SOURCE_COUNT];
    VEC(struct script_place) places;
    VEC(struct script_timer) timers;
    VEC(struct script_watch) watches;
    uint32_t life_probes; /* a bit for each that is enabled */
    bool reads_flags;
    struct script_client client;
};

struct script;

/* Takes over the descriptor of the log. The plan must outlive the script. NULL on failure. */
struct script *script_open(int fd, const struct script_plan *plan, struct error *err);
/* Accepts NULL. */
void script_close(struct script *script);

/* Later than every record so far, and no later than the next. */
const uint64_t *script_clock(const struct script *script);
/* $target as it is now, or as it was at its end. It lasts until the next call. */
const struct script_process *script_target(struct script *script);

struct script_outcome {
    const char *shortfall; /* why the recording ends before the command did, or NULL */
    bool has_ended;        /* the script saw the whole recording */
    int status;            /* the command's, as from wait() */
};

/* Fires BEGIN, and then whatever the run fires until it ends or the script stops. */
bool script_run(struct script *script, struct script_outcome *outcome, struct error *err);
/* Fires END. */
void script_finish(struct script *script);

/* The instant of the first breakpoint(), as `unstir replay --goto` takes it; or NULL. */
const char *script_breakpoint(struct script *script);
