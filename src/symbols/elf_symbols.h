/* The functions and variables that an ELF file and its debug file define. */
#pragma once

#include "symbols/elf_file.h"

enum elf_symbol_kind {
    ELF_FUNCTION,
    ELF_INDIRECT_FUNCTION, /* an IFUNC: the address is that of the code which picks the function */
    ELF_VARIABLE,
};

struct elf_symbol {
    uint64_t address, size; /* the size may be 0, for assembly that gives none */
    const char *name;       /* as in the table, but without "@VERSION" */
    enum elf_symbol_kind kind;
    bool is_local;
    bool is_old_version; /* kept for programs that were linked long ago */
};

struct elf_symbols {
    struct elf_symbol *items;
    size_t count, capacity;
};

/* By rising address. Of the names for one address, the one that people know comes first. */
const struct elf_symbols *elf_symbols_of(struct elf_file *file);

/* The best name for what covers the address, or NULL. */
const struct elf_symbol *elf_symbol_at(struct elf_file *file, uint64_t address);

/* The last to start at or before the address, wherever it ends; or NULL. */
const struct elf_symbol *elf_symbol_before(struct elf_file *file, uint64_t address);

/* Of several with that name, prefers the global and current one. NULL if there is none. */
const struct elf_symbol *elf_symbol_named(struct elf_file *file, const char *name);
