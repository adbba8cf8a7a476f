/*
 * The functions of the kernel and its modules, for fbt and rawfbt.
 *
 * ftrace's list says which can be probed, but reading it takes ten times as long as reading BTF. So
 * those that BTF describes are numbered first, in its order, and naming one needs no list.
 */
#pragma once

#include "provider/provider.h"

struct function {
    const char *name;
    const char *module; /* NULL for the kernel proper */
    uint32_t number;
    uint32_t hook_count; /* in ftrace's list; static functions can share a name */
    bool has_btf;
    bool is_named; /* by a description without wildcards */
    struct function *namesake;
    VEC(uint64_t) addresses; /* once they are located */
};

struct function_list {
    VEC(struct function *) all;
    struct table by_name;
    bool is_complete, has_hook_counts, is_located;
};

/* Those that BTF describes, and any others that are known by now. */
struct function_list *functions_described(struct catalog *catalog);
/* Adds what ftrace knows. */
struct function_list *functions_complete(struct catalog *catalog);
/* Fills in the addresses, unless the kernel hides them. */
void functions_locate(struct catalog *catalog);

/* Whether a wildcard should match it. The list must be complete. */
bool function_is_safe(const struct function_list *list, const struct function *function);
