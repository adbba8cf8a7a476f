/*
 * The files that traced processes run code from, and the memory that their JIT compilers fill.
 * A file is opened once, when a process that maps it is first seen, and stays open, so that its
 * names outlast the process and the file's own name.
 */
#pragma once

#include "base/table.h"
#include "process/maps.h"
#include "symbols/perf_map.h"
#include "symbols/unwind_table.h"

struct module;

/* Executable memory. */
struct region {
    uint64_t start, end, offset;
    struct module *module; /* NULL if it is anonymous */
};

/* A zeroed struct with a warner is empty. */
struct modules {
    struct warner warner;
    struct unwind_nodes nodes;
    size_t table_count; /* built so far */
    struct arena arena;
    struct table by_identity;
    VEC(struct module *) all;
};

void modules_free(struct modules *modules);

/* Opens nothing. */
struct region modules_region(struct modules *modules, const struct mapping *mapping);

/* Opens the region's file through a process that maps it. False if the code is a JIT compiler's. */
bool modules_open(struct modules *modules, const struct region *region, pid_t pid);

/* For a file of a recording, whose descriptor it takes over. */
struct module *modules_add_file(struct modules *modules, const char *path, int fd);

/* What stands for all of a process's anonymous code. */
struct module *modules_add_jit(struct modules *modules, pid_t pid);

/* These take a region with a module. */

/* Its table is TABLE_PENDING until it is wanted. */
struct unwind_region modules_unwinding(struct modules *modules, const struct region *region,
                                       bool wants_table);

/* Whether the address lies in any part of the region's file, its data included. */
bool region_reaches(const struct region *region, uint64_t address);

struct address_name {
    const char *module, *function; /* either is NULL if unknown; they last as long as the modules */
    uint64_t offset;               /* from the function's start */
};

struct address_name region_name(const struct region *region, uint64_t address);
