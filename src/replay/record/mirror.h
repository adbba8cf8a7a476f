/* One mapped file: its contents in the log, and its copy. */
#pragma once

#include <sys/stat.h>

#include "replay/log/writer.h"

enum file_kind {
    FILE_PROGRAM, /* mapped as it is, and watched */
    FILE_COPIED,
    FILE_SEGMENT,   /* System V shared memory */
    FILE_ANONYMOUS, /* shared memory that only a fork passes on */
};

struct file {
    enum file_kind kind;
    uint32_t id;
    int fd, copy_fd;
    char *path;
    struct stat status;  /* as last seen */
    uint64_t start, end; /* what has been logged; it may reach past the end of the file */
    uint8_t *copy;       /* our mapping of the copy, from 0 to `end` */
    uint8_t *agreed;     /* only for a file that is written through a mapping */
    bool is_mapped, is_shared;
    bool is_locked;       /* a running program, which the kernel lets nobody write */
    bool must_not_change; /* some process maps the real file */
    bool is_recent;       /* it could have changed again without a new time stamp */
    uint64_t idle_since;
};

/* Logs, and copies, as much more of the file as it takes to cover the range. */
bool mirror_cover(struct file *file, struct log_writer *log, uint64_t start, uint64_t end);

/* Prepares for writes through a mapping. */
bool mirror_allow_writes(struct file *file);

/* Carries the program's writes to the real file. */
void mirror_push(struct file *file, uint64_t start, uint64_t end);

/* Carries changes of the real file to the copy and the log. True if any bytes differed. */
bool mirror_pull(struct file *file, struct log_writer *log, uint64_t start, uint64_t end);

bool mirror_looks_changed(const struct file *file, const struct stat *now);
void mirror_free(struct file *file);
