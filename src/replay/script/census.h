/*
 * What one pass over a recording's log tells of the run: its processes, the programs and libraries
 * that each ever mapped, and its clocks. So a script is compiled knowing every probe that can fire.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/table.h"

/* A program or library. */
struct census_file {
    uint32_t id; /* in the log */
    const char *path;
    int fd; /* of a copy in memory */
};

/* The first mapping of a file's code in a process. */
struct census_code {
    const struct census_file *file;
    uint64_t start, offset;
    bool is_program, is_loader;
};

typedef VEC(struct census_code) census_codes;

struct census_process {
    pid_t pid;
    census_codes codes; /* of all the programs that it ran */
    census_codes now;   /* private */
};

/* The time stamp counter and the clocks, read at one moment. */
struct clock_reading {
    uint64_t cycles, monotonic_ns, real_ns;
};

#define CENSUS_FREE_SIZE (UINT64_C(1) << 40)

struct census {
    struct arena arena;
    VEC(struct census_process *) processes; /* the command comes first */
    pid_t command_parent;                   /* the recorder; 0 in early recordings */
    VEC(struct clock_reading) readings;     /* never empty; the cycles rise */
    uint64_t free_address;                  /* of CENSUS_FREE_SIZE bytes that no process uses */
    /* Private. */
    struct table by_pid, by_thread, files, raised;
};

/* Reads the log at `fd`, which stays the caller's. NULL on failure. */
struct census *census_take(int fd, struct error *err);
/* Accepts NULL. */
void census_free(struct census *census);

static inline const struct census_process *census_process(const struct census *census, pid_t pid)
{
    return table_get(&census->by_pid, &pid, sizeof(pid));
}

/* NULL unless it is a program or library. */
const struct census_file *census_file(const struct census *census, uint32_t id);

/* Whether `unstir record --usdt` raised the semaphore at that offset. */
bool census_has_raised(const struct census *census, const struct census_file *file,
                       uint64_t offset);
