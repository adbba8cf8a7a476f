/*
 * Breakpoints, for sites that no jump fits when there is no right to uprobes. A thread that hits
 * one dies unless something holds it with ptrace, so that is a process of its own: the *keeper*. It
 * sends each thread on to the site's trampoline, and when the tracer ends, however that happens, it
 * takes the breakpoints out before it lets go.
 */
#pragma once

#include "inject/patches.h"

struct keeper;

/* `live_flag` is the address of a word that is 0 in the process's forked children. */
struct keeper *keeper_create(pid_t pid, uint64_t live_flag);
/* Accepts NULL. */
void keeper_close(struct keeper *keeper);

bool keeper_add(struct keeper *keeper, const struct patch *breakpoint, struct error *err);
/* For code that has been unloaded. */
void keeper_forget(struct keeper *keeper, uint64_t address);

/* Returns once all that were added are in place. Nobody else may hold the process. */
bool keeper_arm(struct keeper *keeper, struct error *err);
/* Returns once they are out and the process is free. */
void keeper_disarm(struct keeper *keeper);
