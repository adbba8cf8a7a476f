/* What a process has mapped, and the files behind that, wherever they have gone since. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/error.h"

/* Tells files apart. It is what the kernel shows for a mapping, which stat() may not repeat. */
struct file_identity {
    uint64_t device, inode;
};

struct mapping {
    uint64_t start, end, offset;
    struct file_identity file; /* the inode is 0 for anonymous memory */
    bool is_readable, is_writable, is_executable, is_shared;
    bool is_deleted;
    const char *path; /* without " (deleted)"; also "[vdso]" and the like, or empty */
};

struct mappings {
    struct mapping *items; /* by rising address */
    size_t count, capacity;
};

/* Once a process's first thread has exited, /proc shows its memory and root only for the others. */
pid_t maps_living_thread(pid_t pid);

bool maps_read(struct arena *arena, pid_t pid, struct mappings *mappings, struct error *err);

/* Cuts the text into pieces, to which the paths point. */
struct mappings maps_parse(struct arena *arena, char *text);

/* Takes a path as the kernel gives it, and cuts off " (deleted)". */
void maps_set_path(struct mapping *mapping, char *path);

/* The mapping that holds the address, or NULL. */
const struct mapping *maps_find(const struct mappings *mappings, uint64_t address);

/*
 * Opens the very file that is mapped, even if it was deleted or replaced, or lies in another mount
 * namespace. Once the process has gone, takes the file at that path if it is still the same one.
 * Gives -1 on failure.
 */
int maps_open_file(pid_t pid, const struct mapping *mapping, struct error *err);

/* The root directory of the process, as an O_PATH descriptor, or -1. */
int maps_open_root(pid_t pid);

/* An entry of the process's auxiliary vector, such as AT_ENTRY, or 0. */
uint64_t maps_auxiliary_value(pid_t pid, uint64_t type);
