/* A name for any address of a file, also where it has no symbol. */
#pragma once

#include "symbols/elf_file.h"

struct code_name {
    const char *text; /* NULL if nothing is known. It lasts as long as the file. */
    uint64_t start;
};

/*
 * The name is not demangled. A stripped file still gives `_start`, `main`, "NAME@plt" and Go's
 * functions, and any other function is named for its start, as "0x1a2b0".
 */
struct code_name code_name_at(struct elf_file *file, uint64_t address);

/* As the program's first instructions give it, or 0. */
uint64_t address_of_main(struct elf_file *file);
