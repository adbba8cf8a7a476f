/*
 * All that a tracer has done to a process is written down in that process first, in a private
 * mapping of the world's file, which a forked child inherits with the changes. So whoever comes
 * next can undo them, if the tracer was killed.
 */
#pragma once

#include "inject/patches.h"
#include "process/freeze.h"

/* Raise it with any change to these structures, or to the first members of struct resident. */
#define JOURNAL_VERSION 1

enum change_kind {
    CHANGE_VOID, /* the file that it was made to has been unloaded */
    CHANGE_STATION,
    CHANGE_WORLD,
    CHANGE_ISLAND, /* the patches and semaphores of its file follow */
    CHANGE_PATCH,
    CHANGE_SEMAPHORE,
};

struct change {
    uint64_t address, size;
    uint64_t kind;
    uint8_t original[LONGEST_PATCH], bytes[LONGEST_PATCH];
};

struct journal {
    uint64_t address; /* in the process */
    pid_t tracer;
    struct arena arena;
    VEC(struct change) changes;
    size_t written_count;
};

/* Writes the changes that have been added. */
bool journal_flush(struct journal *journal, int memory, struct error *err);
void journal_void(struct journal *journal, int memory, size_t first, size_t end);
/* Sets those changes, which may be new or take the place of void ones, and flushes. */
bool journal_put(struct journal *journal, int memory, size_t first, const struct change *changes,
                 size_t count, struct error *err);

/* Lets those threads run that are in our code, and says whether all have left it. */
bool journal_see_threads_out(const struct journal *journal, struct frozen *frozen);

/*
 * Puts the code back, and unmaps what no thread is using. `may_call` is false if a system call
 * could harm the process. Does nothing if the process has called exec since.
 */
void journal_undo(struct journal *journal, struct frozen *frozen, bool may_call);

/* Code that another tracer has overwritten, and that a uprobe must keep away from. */
struct foreign_patches {
    pid_t tracer;
    VEC(struct change) changes;
};

/* Undoes what dead tracers have left in a process, and gives what is still there. */
struct foreign_patches journal_recover(struct arena *arena, pid_t pid);
