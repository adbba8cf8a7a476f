/* Starts the first process of a recording or a replay. */
#pragma once

#include <sched.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

/* What a supervisor changes about itself, and its command must not inherit. */
struct surroundings {
    cpu_set_t cpus;
    struct rlimit descriptors;
};

/*
 * Keeps this process and its children on the core that it is on, where stops cost several times
 * less, and lets it open as many files as it may. Gives the number of the core.
 */
unsigned surroundings_enter(struct surroundings *saved);
void surroundings_leave(const struct surroundings *saved);

/*
 * Runs the command, sought in PATH, with every system call outside the agent made to stop. Returns
 * with it stopped at PTRACE_EVENT_EXEC, or gives -1; *cannot_run says whether exec itself failed.
 */
pid_t launch_command(char *const *argv, const struct surroundings *surroundings, bool varies_layout,
                     bool *cannot_run, struct error *err);

/*
 * The same for a process to replay in. It has no descriptor but `store`, and even the agent can
 * only change its memory and fork.
 */
pid_t launch_host(int store, struct error *err);
#define HOST_STORE_FD 0
