/* The programs and libraries that processes have mapped. A file is read once for all of them. */
#pragma once

#include "base/table.h"
#include "process/child.h"
#include "process/maps.h"
#include "replay/script/census.h"
#include "symbols/usdt.h"

/* What the dynamic loader calls before and after it maps anything. */
#define LOADER_HOOK "_dl_debug_state"

struct user_file {
    struct elf_file *elf; /* NULL if it cannot be read, or was closed as being of no interest */
    const char *name;     /* without its directory */
    struct usdt_sites notes;
    const char **shown_names;           /* by symbol, each demangled when first asked for */
    const struct census_file *recorded; /* NULL in a live run */

    /* Private. */
    bool is_unreadable;
    uint64_t changed_ns, checked_in;
};

struct loaded_file {
    struct user_file *file;
    uint64_t bias;
    bool is_program, is_loader;
};

struct user_process {
    pid_t pid;
    VEC(struct loaded_file) files;
};

enum file_choice {
    FILES_WITH_NOTES, /* a machine has thousands of others, which are not kept open */
    ALL_FILES,
    ALL_COPIES, /* dlmopen() can map a file twice */
};

/* Start with an arena and a warner. */
struct user_files {
    struct arena *arena;
    struct warner warner;
    struct table by_identity;
    const struct census *recording; /* or NULL */
    uint64_t round; /* raise it when time has passed, since inode numbers get used again */
};

/* The list is in `arena`. */
bool user_process_read(struct user_files *files, struct arena *arena, pid_t pid,
                       enum file_choice choice, struct user_process *process, struct error *err);

/* For one mapping, of a process that may have gone since. NULL unless the file has notes. */
struct user_file *user_file_with_notes(struct user_files *files, pid_t pid,
                                       const struct mapping *mapping);

typedef VEC(pid_t) pid_list;
pid_list running_pids(struct arena *arena);

/* Runs a held command until its libraries are mapped and before any of their code runs. */
bool load_command(struct user_files *files, struct child *child, struct error *err);

/* "libc", "libc.so" and "libc.so.6" all name libc.so.6, and "a.out" names the program. */
bool module_matches(const char *pattern, const struct loaded_file *loaded);

void user_files_close(struct user_files *files);
