/* Makes the trees of runtime/unwind.h from what a file says about its frames. */
#pragma once

#include "symbols/eh_frame.h"

/* Bytes from the entry point that are taken for `_start` where nothing describes them. */
#define LONGEST_START 256

/* The nodes of all trees. Item i has the number FIRST_NODE + i. A zeroed struct is empty. */
struct unwind_nodes {
    struct arena arena;
    VEC(union unwind_node *) list;
};

/* Where the kernel starts the file, or 0 for a library, whose entry point means nothing. */
uint64_t program_entry(const struct elf_file *file);

/* The address of the file from which its table counts. */
uint64_t unwind_table_origin(const struct elf_file *file);

/*
 * Whether this is glibc's __start_context. makecontext() gives its first byte as a return address,
 * so the byte before it stands for the frame, which is the outermost of a coroutine.
 */
bool is_base_of_context(struct elf_file *file, const struct frame_description *description);

/* The rules for all of the file's code, by rising address. No two in a row are the same. */
unwind_rows unwind_table_rows(struct elf_file *file, struct arena *arena);

/* Gives the root, or TABLE_NONE. */
uint32_t unwind_table_build(struct elf_file *file, struct unwind_nodes *nodes);
