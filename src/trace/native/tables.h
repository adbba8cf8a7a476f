/* Keeps a world's copy of the tables of runtime/unwind.h. It gets only those of its own process. */
#pragma once

#include "inject/world.h"
#include "symbols/views.h"

/* Zero it, and set the world. */
struct world_tables {
    struct world *world;
    struct arena arena;
    struct table trees, lists; /* the world's numbers, by the tracer's */
    uint32_t used_count;
    bool has_warned;
};

/* With `walks` false, the process only needs to know whose its addresses are. */
void world_tables_put(struct world_tables *tables, struct modules *modules, const struct view *view,
                      bool walks);
