/*
 * Records a command and all that it starts.
 *
 * One thread runs at a time, so a run is fixed by the order of threads and by what enters from
 * outside: the results of system calls, signals and a few instructions. Each of those is logged as
 * an event, with the ticks and address at which it came.
 *
 * A thread that waits in the kernel is the one thing that goes on beside the running thread. What
 * its call writes is therefore sent to scratch memory, and copied to the program's own when the
 * thread next has its turn.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "replay/machine/cpu.h"

/* PROVIDER or PROVIDER:NAME, each a glob. */
struct usdt_choice {
    const char *pattern;
    bool has_matched; /* the recorder sets it */
};

struct record_options {
    char *const *command;
    enum cpu_level cpu;
    uint64_t size_limit; /* in bytes, or 0 */
    bool has_checksums, is_chaotic;
    bool logs_in_process;
    uint64_t seed;
    VEC(struct usdt_choice) usdt; /* probes whose is-enabled tests are to be on */
    struct warner warner; /* hears when the recording is cut short and the command goes on */
};

struct record_outcome {
    int status;           /* the command's, as from wait() */
    bool has_begun;       /* there is a recording, whole or not */
    bool cannot_run;      /* after a failure: the command could not be started */
    bool was_interrupted; /* the recorder itself was told to end */
};

/*
 * Writes the recording to the descriptor, which it takes over, and returns when every process has
 * ended. False if the command did something that cannot be recorded: it has then been killed, and
 * the recording replays up to that point.
 */
bool record_run(const struct record_options *options, int fd, struct record_outcome *outcome,
                struct error *err);
