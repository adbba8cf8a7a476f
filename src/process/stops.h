/* Stopping a thread that has its own life to go back to: nothing here leaves a trace in it. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/arena.h"
#include "process/tracee.h"

#define STOP_PATIENCE_NS (5 * NS_PER_S)

enum stop_outcome {
    STOP_NOT_YET,
    STOP_SEEN,
    STOP_GONE,
};

/* Unlike tracee_seize(), it leaves the thread alive if the tracer dies. False with errno. */
bool stops_seize(pid_t tid, unsigned options);

/*
 * A thread in exec waits for the others to be reaped, and stops_seize() waits for that exec. So
 * while one thread seizes a process, another must reap those that it already holds.
 */
struct reaper {
    pid_t pid;
    pthread_t thread;
    sem_t dismissal;
};

/* Gives 0 or an errno. */
int reaper_start(struct reaper *reaper, pid_t pid);
void reaper_stop(struct reaper *reaper);

/* Explains a failure of stops_seize(), and gives false. */
bool stops_refusal(pid_t pid, int cause, struct error *err);

/* Never blocks. The end of the tracer's own child is left for whoever started it. */
enum stop_outcome stops_poll(pid_t tid, int *status);
/* Waits a little, and longer as `round` rises. */
void stops_pause(unsigned round);
/* Gives STOP_NOT_YET only after STOP_PATIENCE_NS. */
enum stop_outcome stops_wait(pid_t tid, int *status);

/*
 * A stop makes some system calls, such as epoll_wait(), fail with EINTR though no handler has run.
 * This has them begin again instead.
 */
void stops_hide(pid_t tid);

typedef VEC(pid_t) thread_list;
thread_list threads_of(struct arena *arena, pid_t pid);

/* What follows "NAME:\t" in /proc/TID/status, or "". */
const char *status_field(struct arena *arena, pid_t tid, const char *name);

/* The number that a thread has in its own pid namespace, or 0. */
pid_t innermost_id(pid_t tid);

/* Whether it has a seccomp filter that the tracer lacks, so that a system call could kill it. */
bool has_foreign_seccomp(pid_t pid);
