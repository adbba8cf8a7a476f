/*
 * Where recordings are kept. Each is a folder that only its owner may enter. Those that are given
 * no name go in the *library*, $XDG_DATA_HOME/unstir or ~/.local/share/unstir.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#define LATEST_LINK "latest"

/* NULL if neither variable is set. */
const char *library_path(struct arena *arena, struct error *err);

struct folder {
    const char *path;
    bool was_made; /* by us */
};

/* Makes the folder `path`, or takes it if it is empty. With NULL, makes COMMAND-N in the library.
 */
bool folder_make(struct arena *arena, const char *path, const char *command, struct folder *folder,
                 struct error *err);
/* Gives a new, empty log in it, or -1. */
int folder_create_log(const struct folder *folder, struct error *err);
void folder_remove_log(const struct folder *folder);
/* Removes its log, and the folder too if we made it. */
void folder_discard(const struct folder *folder);
/* Makes it the recording that is meant when none is named, if there is a library. */
void folder_mark_latest(const struct folder *folder);

/* Opens the log of a recording, given by path, by its name in the library, or NULL for the latest.
 */
int folder_open_log(const char *name, struct error *err);
