/*
 * Serves gdb's remote protocol for a recording.
 *
 * gdb is shown one process at a time, and its history is the life of that process. Nothing that gdb
 * does can change the replay: its first write makes a throwaway copy of the process, which stands
 * in for it until the replay moves again. Programs and libraries come from the recording, unless
 * the files on this machine are still the same.
 */
#pragma once

#include "base/error.h"

struct debugger_options {
    const char *recording;     /* as for folder_open_log() */
    const char *start;         /* an instant or a bookmark, or NULL */
    uint32_t process;          /* or 0 */
    uint64_t checkpoint_bytes; /* 0 for a quarter of the machine's memory */
    void *context;
    void (*output)(void *context, int stream, const void *bytes, size_t size); /* may be NULL */
    /* On the way to the start, and last with 0 for `event`. */
    void (*progress)(void *context, uint64_t event, uint64_t event_count);
};

/* Runs gdb, sought in PATH, with more arguments if there are any, and gives its wait status. */
bool debugger_run_gdb(const struct debugger_options *options, char *const *arguments, int *status,
                      struct error *err);

#define NO_PORT (-1)

/* Says on `out` how to connect, and serves one debugger after another, until one ends the session.
 */
bool debugger_listen(const struct debugger_options *options, int port, FILE *out,
                     struct error *err);
