/*
 * Runs programs at intervals from a thread of the tracer's own.
 *
 * A timer interrupt would be the obvious way, but the kernel skips its program, without counting
 * that, whenever it interrupts a trace event's. A busy script would lose a good share of its ticks.
 */
#pragma once

#include "base/error.h"
#include "kernel/event.h"

struct timers;

struct timers *timers_open(void);
/* What a timer does: it calls `fire` if there is one, and otherwise runs the program. */
struct timer_work {
    int program_fd;
    void (*fire)(void *context);
    void *context;
};

void timers_add(struct timers *timers, const struct event *event, struct timer_work work);
/* A timer that falls behind catches up, so none of its firings is lost. */
bool timers_start(struct timers *timers, struct error *err);
/* Fails if a program could not be run. */
bool timers_stop(struct timers *timers, struct error *err);
void timers_close(struct timers *timers);
