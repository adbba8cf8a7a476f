/* Ties programs to their events. Every tie is a descriptor, so none outlives the tracer. */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "kernel/event.h"

struct attachments;

/* How many steps of progress attaching to it takes. */
size_t attachment_steps(const struct event *event);

/* `steps` is their sum over all that will be added. */
struct attachments *attachments_open(uint32_t cpu_count, struct notifier notifier, size_t steps);

/* The program's descriptor stays the caller's, and must stay open. */
bool attachments_add(struct attachments *set, const struct event *event, int program_fd,
                     struct error *err);

/* For an EVENT_TIMER whose clauses do not run in the kernel. */
void attachments_add_timer(struct attachments *set, const struct event *event,
                           void (*fire)(void *context), void *context);

/* Notes an optional event that must be left out. attachments_add() notes those that it finds. */
void attachments_skip(struct attachments *set, const struct error *reason);
/* Says how many were left out, if any. */
void attachments_report_skipped(const struct attachments *set, struct warner warner);

/* How often kprobes could not fire, as far as the kernel tells. */
uint64_t attachments_misses(const struct attachments *set);

/* Timers and clocks count from here. */
bool attachments_start(struct attachments *set, struct error *err);
/* Returns once no EVENT_TIMER program is running, and says whether all of them could be run. */
bool attachments_stop(struct attachments *set, struct error *err);

/* Moves the links of a set that has only those to another, and frees it. */
void attachments_hand_over(struct attachments *from, struct attachments *to);

/* Detaches everything. Accepts NULL. */
void attachments_close(struct attachments *set);
