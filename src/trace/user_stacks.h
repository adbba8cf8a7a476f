/*
 * The tracer's side of user stacks and symbols. A thread keeps the probes' tables current, walks
 * the stacks that came too early for them, and opens files while their processes live. It has no
 * other work, so it is not held up by output. The consumer asks it for names.
 */
#pragma once

#include "consumer/consumer.h"

struct run;
struct user_stacks;

/* After load_firings(). Sets run->user_stacks, unless the script needs none of this. */
bool user_stacks_open(struct run *run, struct error *err);
/* Accepts NULL. */
void user_stacks_close(struct user_stacks *stacks);

struct world_tables;

/* Tells a process that walks its own stacks what it has mapped now. Accepts NULL. */
void user_stacks_furnish(struct user_stacks *stacks, pid_t pid, struct world_tables *tables,
                         bool is_new_program);

/* For struct consumer_host. The context is the run. */
void user_stacks_settle(void *context, struct user_addresses *addresses);

/* Accepts NULL. */
struct symbol_name user_stacks_name(struct user_stacks *stacks, uint64_t owner, uint64_t address);

/* Whether only the targets, and the children of commands, can reach the clauses that need this. */
bool user_stacks_are_confined(const struct run *run);
