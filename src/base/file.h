/* Reading whole files. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct file_contents {
    char *bytes; /* in the arena, with a NUL after the last byte */
    size_t size;
};

/* Both work on pipes and /proc too, and refuse more than `limit` bytes. */
bool file_read(struct arena *arena, const char *path, size_t limit, struct file_contents *contents,
               struct error *err);
bool file_read_fd(struct arena *arena, int fd, const char *name, size_t limit,
                  struct file_contents *contents, struct error *err);
