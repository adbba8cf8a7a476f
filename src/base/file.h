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

/*
 * Opens a file that a stranger named, for reading, and gives -1 with errno unless it is a regular
 * one: opening a device or a pipe may block or have effects. Unless `root` is AT_FDCWD, the path
 * and its symbolic links are taken as a process with that root directory would take them.
 */
int file_open_regular(int root, const char *path);
