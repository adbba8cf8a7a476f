/*
 * Names for instants, in the file `bookmarks` beside the log. Its first line is BOOKMARKS_HEADER,
 * and each other is a name, a space and an instant.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "replay/play/instant.h"

#define BOOKMARKS_HEADER "unstir bookmarks 1"

struct bookmark {
    const char *name;
    struct instant instant;
};

struct bookmarks {
    struct bookmark *items;
    size_t count, capacity;
};

/* With no file there are none. */
bool bookmarks_read(struct arena *arena, const char *folder, struct bookmarks *bookmarks,
                    struct error *err);

/* Adds or moves one, or with NULL deletes it. Other debuggers may do so at the same time. */
bool bookmarks_set(const char *folder, const char *name, const struct instant *instant,
                   struct error *err);

/* Takes the name of a bookmark, or the text of an instant. */
bool bookmarks_resolve(const char *folder, const char *text, struct instant *instant,
                       struct error *err);
