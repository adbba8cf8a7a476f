/* Keeps the kernel's copy of the tables of runtime/unwind.h. */
#pragma once

#include "symbols/views.h"

/* Zero it, and set the descriptors. */
struct unwind_maps {
    int nodes_fd, processes_fd;
    struct modules *modules;
    size_t sent_count; /* of the modules' nodes */
    uint32_t list_count;
    bool has_warned;
};

/* False if the kernel has nothing for that pid. */
bool unwind_maps_find(const struct unwind_maps *maps, pid_t pid, struct unwind_process *process);

/* Sets the regions and the owner from the view, and sends the tables that have been built. */
void unwind_maps_put(struct unwind_maps *maps, pid_t pid, struct unwind_process process,
                     const struct view *view);

void unwind_maps_remove(struct unwind_maps *maps, pid_t pid);

/* Removes the processes that have gone, or all. */
void unwind_maps_sweep(struct unwind_maps *maps, bool removes_all);
