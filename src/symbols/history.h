/*
 * What code each process had mapped, and when. A probe's notice is read after the fact, when the
 * process may have called exec or dlclose() or be gone, so the present would not do.
 *
 * A *life* is one process from its fork or exec to its next exec or its end. The watcher's events
 * tell all about a life that they saw start with an exec. Older ones are completed from /proc.
 */
#pragma once

#include "process/watcher.h"
#include "symbols/views.h"

#define HISTORY_BUCKETS 4096
#define HISTORY_NOW UINT64_MAX

struct life {
    pid_t pid;
    bool is_over;   /* another has its pid */
    bool is_target; /* it is kept to the end, as are the later lives of that process */

    /* Private. */
    struct life *next;
    uint64_t start_ns, changed_ns, read_ns;
    pid_t parent;
    bool is_complete, was_found_dead;
    struct change *changes;
    size_t change_count, change_capacity;
    struct regions regions;  /* at present */
    const struct view *view; /* of those; NULL until it is needed */
    struct module *jit;
};

/* Zero it, and set the first two members and the warner of the modules. */
struct history {
    bool follows_everyone;   /* and not only those that were asked about, and their children */
    int64_t clock_offset_ns; /* how far monotonic_ns() is ahead of the events' clock */
    struct modules modules;
    struct views views;
    struct life *buckets[HISTORY_BUCKETS]; /* by pid, the newest first */
};

void history_free(struct history *history);

/* Gives the life that the event began or changed, or NULL. */
struct life *history_take(struct history *history, const struct process_event *event);

/* Starts to follow the process if it is new. */
struct life *history_life(struct history *history, pid_t pid, uint64_t time_ns);

/* The program_stamp() of what the process runs now, or 0. */
uint64_t history_stamp(pid_t pid);

/*
 * Adds what /proc shows, if the events left something out. With `doubts`, it does so now and then
 * in any case. It is believed only if the process still has that stamp, unless that is 0.
 */
void history_complete(struct history *history, struct life *life, uint64_t stamp, bool doubts);

/* Opens the files of the regions. */
const struct view *history_view(struct history *history, struct life *life, uint64_t time_ns);

/* Forgets the lives that were already over at the last sweep. */
void history_sweep(struct history *history);
