/*
 * A world: one instance of a script's maps, in plain memory. Each traced process has its own, which
 * holds nothing about any other. The tracer has one too where it runs clauses itself.
 */
#pragma once

#include <pthread.h>

#include "codegen/codegen.h"
#include "inject/resident/resident.h"

#define WORLD_FILE_NAME "dtrace"
/* Of the file's tail, which each process maps a private copy of: see inject/journal.h. */
#define JOURNAL_SIZE (32 * MIB)

struct world {
    const struct image *image;
    int fd;
    uint8_t *start;
    uint64_t size; /* without the journal */
    struct post *post;
    struct control *control;

    /* Private. */
    uint64_t offsets[RESIDENT_MAPS];
    int bell_fds[2];
    pthread_t listener;
    uint32_t listener_state;
};

/* With the script's constants in it. NULL on failure. */
struct world *world_create(const struct image *image, struct error *err);
/* The same at the start of a file that is large enough, and at a fixed address. */
struct world *world_create_in(const struct image *image, int fd, uint64_t address,
                              struct error *err);
/* Accepts NULL. */
void world_close(struct world *world);

/* As a process would use it if it had the world at `address`. */
struct native_map world_map(const struct world *world, size_t index, uint64_t address);
/* Sets all in the resident that is about the world. */
void world_describe(const struct world *world, uint64_t address, struct resident *resident);

/* As the tracer sees it. */
static inline uint8_t *world_values(const struct world *world, size_t index)
{
    return world_map(world, index, (uintptr_t)world->start).values;
}

/* For when the process's threads have all gone, but `survivor`, which has called exec; or 0. */
void world_forget_threads(struct world *world, uint32_t survivor);

/* post.c */

/* From now on the eventfds get the process's rings, and it can tell whether the tracer lives. */
bool post_open(struct world *world, int records_fd, int gate_fd, struct error *err);
void post_close(struct world *world);

/* Whether a thread waits at the gate. */
bool post_is_asked(struct world *world);
/* Has that thread map room for code. Gives 0 or an errno. */
int post_map_code(struct world *world, uint64_t address, uint64_t size);
void post_answer(struct world *world);
