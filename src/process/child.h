/*
 * A process that a run follows: a command that it starts (-c), or one that already runs (-p).
 *
 * A command is forked early, so that its pid is known when the script is compiled, and then stops
 * itself. A stop takes effect on the way out of a system call, after that call's return probe, so
 * the first thing that a probe sees of the released command is its one execve(). Waiting on a pipe
 * would show the return of a read(), and a ptrace stop fails when dtrace is itself being debugged.
 *
 * As in DTrace, a command does not outlive the tracer, even if the tracer is killed.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

struct child;

typedef VEC(struct child *) child_list;

/*
 * Starts `command`, split by words_split() and sought in PATH, and holds it. It will run with
 * default signal handling. Call it from a thread that lasts as long as the run. NULL on failure.
 */
struct child *child_start(const char *command, struct error *err);

/* Follows a running process. NULL on failure. */
struct child *child_attach(pid_t pid, struct error *err);

pid_t child_pid(const struct child *child);

/* A pidfd, owned by the child, that polls as readable once the process has ended. */
int child_fd(const struct child *child);

/* Whether it is a command that is still held before its execve(). */
bool child_awaits_execution(const struct child *child);

/*
 * Probes in a command's own code can be found only once that is mapped. The first call runs it
 * through its execve(), and the second on to an address; both hold it there, with ptrace.
 */
bool child_execute(struct child *child, struct error *err);
bool child_run_to(struct child *child, uint64_t address, struct error *err);

/* Whether it is held by those. Only the thread that called them may use ptrace on it. */
bool child_is_held(const struct child *child);
bool child_is_command(const struct child *child);

/* Lets a held command go, and returns when it has called execve(). Does nothing for the others. */
bool child_release(struct child *child, struct error *err);

/* Never blocks. Reaps a command that has ended. */
bool child_has_ended(struct child *child);

/*
 * Once it has ended: "pid 7 has exited", "pid 7 exited with status 1" or "pid 7 terminated by
 * SIGSEGV". The text is in the arena.
 */
const char *child_describe_end(const struct child *child, struct arena *arena);
/* The same for any process, from its wait status. */
const char *describe_end(struct arena *arena, pid_t pid, int status);

/* Kills and reaps a command that still runs, and frees the child. Accepts NULL. */
void child_close(struct child *child);
