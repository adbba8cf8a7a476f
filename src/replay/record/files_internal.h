/* What files.c and files_watch.c share. */
#pragma once

#include "replay/record/files.h"
#include "replay/record/mirror.h"
#include "replay/record/recorder.h"

struct files {
    struct arena arena;
    VEC(struct file *) all; /* by rising id */
    uint32_t last_id;
    uint64_t collections;
    size_t written_count;
    uint64_t next_survey_ns;
};

/* NULL if it has been let go. */
struct file *files_find_id(const struct files *files, uint32_t id);

/* Tells the agent which calls on the file it must leave to us. */
void files_publish(struct recorder *recorder, const struct file *file);

/* Brings file and copy together, or stops the recording if it cannot go on. */
void files_check(struct recorder *recorder, const struct thread *thread, struct file *file);

/* Puts the copy where the kernel has just mapped the real file. */
bool substitute_copy(struct thread *thread, const struct file *file, const struct map *map,
                     bool may_write);

/* A process outside the recording that has the file mapped as shared memory, or 0. */
pid_t files_find_outsider(const struct recorder *recorder, const struct file *file);
