/*
 * The names that a JIT compiler gives its code in /tmp/perf-PID.map, in lines of "START SIZE NAME".
 * The file is read again as it grows, and may be written as late as the process's exit.
 */
#pragma once

#include <sys/types.h>

#include "symbols/code_names.h"

struct perf_map;

/* Notes where the process would put the file, in its own namespaces. Reads nothing yet. */
struct perf_map *perf_map_open(pid_t pid, struct warner warner);
void perf_map_close(struct perf_map *map);

/* Takes the whole lines of the text, and gives their size. */
size_t perf_map_add(struct perf_map *map, const char *text, size_t size);

/* Of the lines that cover the address, the last counts. The text lasts as long as the map. */
struct code_name perf_map_name(struct perf_map *map, uint64_t address);
