/* Where the text goes. The first failure to write sticks, so callers check once. */
#pragma once

#include "base/error.h"
#include "consumer/chars.h"

#define OUTPUT_BLOCK_SIZE (64 * KIB)

struct destination {
    int fd;
    char *path; /* NULL for standard output, which is never closed */
};

struct output {
    struct chars pending; /* append to this */
    struct destination original;
    struct destination redirected; /* by freopen(); its path is NULL if there is none */
    bool has_failed;
    struct error failure;
};

/* Appends to `path`, or to standard output if that is NULL. */
bool output_open(struct output *output, const char *path, struct error *err);
void output_close(struct output *output);

/* Whether the text now goes to a file that -o or freopen() named. */
bool output_is_named(const struct output *output);

void output_flush(struct output *output);

static inline void output_flush_if_full(struct output *output)
{
    if (output->pending.length >= OUTPUT_BLOCK_SIZE)
        output_flush(output);
}

/* Nothing more is written. */
void output_fail(struct output *output, const struct error *failure);

/* Flushes, and fails if anything could not be written, now or earlier. */
bool output_check(struct output *output, struct error *err);

/* Each of these flushes first. After a failure the output is as it was. */

/* Appends to `path` from now on; "" goes back to the original output. */
bool output_redirect(struct output *output, const char *path, struct error *err);
/* Does nothing to a terminal or a pipe. */
bool output_truncate(struct output *output, struct error *err);
/* Runs a shell command that prints to this output, and waits for it. Its status is ignored. */
bool output_run_command(struct output *output, const char *command, struct error *err);

/* Runs it with its standard output gathered in `printed`. The status is as a shell gives it. */
bool capture_command(const char *command, struct chars *printed, int *status, struct error *err);
