/*
 * Structures that a traced program describes. Nothing about them is trusted: a member must lie
 * inside its structure, and no structure may hold itself, or so many others that a walk over its
 * members would never end.
 */
#pragma once

#include "types/type.h"

/* Incomplete, and never completed by the kernel's namesake. `tag` may be "". */
struct type *type_declare_in_process(struct arena *arena, enum type_kind kind, const char *tag);
bool type_is_foreign(const struct type *type);

/* Keeps the list. False, and the type stays incomplete, if no C structure could be like that. */
bool type_define_layout(struct type *type, uint64_t size, uint32_t alignment,
                        struct member_list members);

/* Equal for a program's structures or enumerations only if they are laid out alike. */
uint64_t type_identity(const struct type *type);
/* For types that are known to be the same in several files. */
void type_set_identity(struct type *type, uint64_t identity);

struct member_loader {
    struct member *(*load)(struct member_loader *loader, size_t *count);
    /* Told once if some members were left out. */
    void (*complain)(struct member_loader *loader);
};

/* The members are loaded on first use. `size` is at most TYPE_MAX_SIZE. */
void type_define_lazily(struct type *type, uint64_t size, struct member_loader *loader);
