/*
 * The table by which Go's runtime walks its own stacks. Go writes no .eh_frame, and stripping
 * leaves this in. It reads the formats of Go 1.18 and later.
 */
#pragma once

#include "symbols/eh_frame.h"

enum go_flags {
    GO_IS_OUTERMOST = 1,
    GO_SWITCHES_STACK = 2,
    GO_IS_ASSEMBLY = 4,
};

struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t depths; /* where its changes of the stack pointer are listed */
    uint8_t flags;
};

struct go_functions {
    struct go_function *items;
    size_t count, capacity;
};

/* By rising address. Empty for any other program. */
const struct go_functions *go_functions_of(struct elf_file *file);

/* The one that covers the address, or NULL. */
const struct go_function *go_function_at(struct elf_file *file, uint64_t address);

void go_function_rows(const struct elf_file *file, const struct go_function *function,
                      struct arena *arena, unwind_rows *rows);
