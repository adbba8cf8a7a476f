/*
 * Tells when processes map code, fork, call exec or end, from perf's records of those events. The
 * process does not wait, so it may have gone on, or gone, by the time that one is read. Nothing
 * tells of an unmapping. Open the watcher first and read /proc after, so that nothing is missed.
 */
#pragma once

#include "process/maps.h"

enum process_event_kind {
    PROCESS_MAPPED, /* memory became executable */
    PROCESS_FORKED,
    PROCESS_EXECUTED, /* the mappings of the new program follow */
    PROCESS_ENDED,    /* its first thread did, which others may outlive */
    PROCESS_EVENTS_LOST,
};

struct process_event {
    enum process_event_kind kind;
    uint64_t time_ns; /* by BPF's clock */
    pid_t pid;
    pid_t parent;           /* if it was forked */
    struct mapping mapping; /* its path lasts until the callback returns */
};

#define WATCH_EVERY_PROCESS 0

struct watcher;

/* Needs CAP_PERFMON. NULL on failure. */
struct watcher *watcher_open(pid_t pid, struct error *err);
/* Accepts NULL. */
void watcher_close(struct watcher *watcher);

/* Polls as readable once for each arrival of events. */
int watcher_fd(const struct watcher *watcher);

/* Passes on all that has happened since the last call, in order. Never blocks. */
void watcher_read(struct watcher *watcher,
                  void (*take)(void *context, const struct process_event *event), void *context);
