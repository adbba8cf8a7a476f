/*
 * Mapped files. Their contents go into the recording, so that it stands alone, and no change to
 * them may reach the program unlogged.
 *
 * Programs and libraries are mapped as they are, and watched: they are not expected to change. Any
 * other file is served from a copy. Changes to the real file, by anyone, are carried to the copy at
 * events, and logged. If the program can write through a mapping, its changes are carried back, and
 * a third image, of what both last agreed on, tells its changes from an outsider's. An outsider
 * then stops the recording, since two copies cannot serve as shared memory.
 */
#pragma once

#include <sys/stat.h>

#include "replay/machine/space.h"

struct recorder;
struct thread;
struct file;

struct files *files_new(void);
/* Writes back what is still unwritten. */
void files_free(struct files *files);

struct originals files_originals(struct files *files);

/* These log a file as far as the map reaches, and complete the map. */
void files_map(struct recorder *recorder, struct thread *thread, int fd, struct map *map);
void files_map_zeros(struct recorder *recorder, struct thread *thread, struct map *map);
/* For a file that exec() mapped; `fd` is our own. */
void files_map_loaded(struct recorder *recorder, struct thread *thread, int fd, const char *path,
                      struct map *map);
bool files_map_segment(struct recorder *recorder, struct thread *thread, int segment,
                       struct map *map);

void files_extend(struct recorder *recorder, struct thread *thread, const struct area *area);
void files_note_writable(struct recorder *recorder, struct thread *thread, uint64_t address,
                         uint64_t size);

/* Lets go of files that are no longer mapped. */
void files_collect(struct recorder *recorder);

/* Writes back small files, or all. It logs nothing, so it may be called between events. */
void files_push(struct recorder *recorder, bool is_thorough);

/* Before a system call uses a file's contents. NULL if the file is not mapped. */
struct file *files_before_use(struct recorder *recorder, struct thread *thread,
                              const struct stat *status);
void files_after_change(struct recorder *recorder, struct thread *thread, struct file *file);

/* At the end of an event: looks at small shared files, and now and then at all. */
void files_refresh(struct recorder *recorder, struct thread *thread);
