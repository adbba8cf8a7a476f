/*
 * A process with all its threads stopped, for a moment. The tracer may be killed at any instant, so
 * each step leaves the process fit to run on by itself.
 */
#pragma once

#include "process/maps.h"
#include "process/stops.h"

struct frozen_thread {
    pid_t tid;
    bool is_running;
    struct user_regs_struct registers;
};

struct frozen {
    pid_t pid;
    int memory;
    struct arena arena;
    VEC(struct frozen_thread) threads;
    struct mappings mappings; /* as they were when it stopped */
    uint64_t stub;            /* of frozen_call(), or 0 */
};

typedef bool frozen_work(struct frozen *frozen, void *context, struct error *err);

/* Stops the process, does the work and lets it go. The work runs in another thread. */
bool freeze_process(pid_t pid, frozen_work *work, void *context, struct error *err);
/* For a process with one thread, which the caller holds with ptrace and goes on holding. */
bool freeze_held(pid_t pid, frozen_work *work, void *context, struct error *err);

/* Lets one thread run, until frozen_settle(). */
void frozen_thaw(struct frozen_thread *thread);
/* Stops the threads that run, after giving them the signals that they were about to get. */
bool frozen_settle(struct frozen *frozen, struct error *err);
/* The same for threads that have been told to stop, and have started no others. */
bool frozen_await(struct frozen *frozen, struct error *err);

/* remote_call.c */

/* Has the process make a system call. *result is the call's own, which may be a negated errno. */
bool frozen_call(struct frozen *frozen, long number, const uint64_t arguments[6], int64_t *result,
                 struct error *err);
/* The same, but it fails if the call does. `result` may be NULL. */
bool frozen_must(struct frozen *frozen, const char *name, long number, const uint64_t arguments[6],
                 uint64_t *result, struct error *err);
#define FROZEN_MUST(frozen, result, err, name, ...) \
    frozen_must(frozen, #name, SYS_##name, (const uint64_t[6]){ __VA_ARGS__ }, result, err)

/* Gives the process a copy of a descriptor. `scratch` is a page that it can write to. */
bool frozen_give(struct frozen *frozen, int fd, uint64_t scratch, uint64_t *its_fd,
                 struct error *err);
void frozen_remove_stub(struct frozen *frozen);

/* signal_frames.c */

typedef VEC(uint64_t) stack_places;

/*
 * Where the stack holds addresses that the thread will go back to when its signal handlers return.
 * Some may be left over from handlers that already have.
 */
stack_places frozen_interruptions(struct frozen *frozen, const struct frozen_thread *thread);

/* exec.c */

enum exec_outcome {
    EXEC_FAILED,
    EXEC_DONE, /* the caller now holds the process, at the start of its new program */
    EXEC_MISSED,
};

/* Follows a thread that will call exec once let_go() has been called. That is called in any case.
 */
enum exec_outcome follow_exec(pid_t pid, pid_t tid, void (*let_go)(void *context), void *context,
                              struct error *err);
