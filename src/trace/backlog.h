/*
 * Empties a BPF ring into memory, on a thread of its own, so that the ring stays free while its
 * reader is busy. Making the unwind table of a large library takes as long as hundreds of samples.
 */
#pragma once

#include "base/error.h"

struct backlog;

struct backlog *backlog_open(int ring_fd, struct error *err);
/* Accepts NULL. */
void backlog_close(struct backlog *backlog);

/* Readable while records wait. */
int backlog_fd(const struct backlog *backlog);

/* Hands over records in order, those still in the ring too, until `take` gives false after one. */
void backlog_read(struct backlog *backlog, bool (*take)(void *context, const void *, size_t size),
                  void *context);
