/* The named types of a traced program or library: from its USDT notes, or from its DWARF. */
#pragma once

#include "types/type.h"

struct program_types {
    /* `name` is a typedef's, or a keyword and a tag: "struct flow". NULL if there is none. */
    const struct type *(*find)(struct program_types *types, const char *name);
    /* Gives the enumeration that holds it, or NULL. */
    const struct type *(*find_enumerator)(struct program_types *types, const char *name,
                                          int64_t *value);
    /*
     * Its author chose these names for scripts, and they are quick to look up, so they come before
     * those of the D libraries. Other programs' names come after them, and before the kernel's.
     */
    bool is_published;
};
