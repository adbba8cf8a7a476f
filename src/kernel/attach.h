/* Ties programs to their events. Every tie is a descriptor, so none outlives the tracer. */
#pragma once

#include "base/error.h"
#include "kernel/event.h"

struct attachments;

struct attachments *attachments_open(uint32_t cpu_count);

/* The program's descriptor stays the caller's, and must stay open. */
bool attachments_add(struct attachments *set, const struct event *event, int program_fd,
                     struct error *err);

/* Timers and clocks count from here. */
bool attachments_start(struct attachments *set, struct error *err);
/* Returns once no EVENT_TIMER program is running, and says whether all of them could be run. */
bool attachments_stop(struct attachments *set, struct error *err);

/* Detaches everything. Accepts NULL. */
void attachments_close(struct attachments *set);
