/* What a structure, enumeration or function holds. Private to this folder. */
#pragma once

#include "types/type.h"

struct type_body {
    struct member_list members;
    struct enumerator_list enumerators;
    const char *tag; /* "struct file"; NULL if it has none */
    bool is_complete;
    uint32_t nesting; /* of structures within structures */
    uint32_t weight;  /* its members, theirs and so on; kept by foreign.c only */
    bool is_foreign, is_loading;
    uint64_t identity; /* see type_identity(); 0 if it has none but its address */
    /* Typedefs made while it was incomplete, which learn their size when it is defined. */
    VEC(struct type *) aliases;
    /* Fills the lists on first use; NULL once that is done. */
    void (*load)(struct type_body *body);
    void *origin;
    uint32_t origin_id;
};

/* Marks it complete, and tells its typedefs. */
void type_finish(struct type *type);
