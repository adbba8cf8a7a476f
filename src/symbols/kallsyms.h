/* The names of kernel addresses, read from /proc/kallsyms when first asked for. */
#pragma once

#include "base/error.h"

struct kallsyms;

struct kernel_symbol {
    uint64_t address;
    const char *name;
    const char *module; /* "vmlinux" for the kernel proper */
    bool is_function;
};

struct kallsyms *kallsyms_open(const char *path);
void kallsyms_close(struct kallsyms *symbols);

/* `module` may be NULL. The error tells a symbol that is absent from one that is hidden. */
bool kallsyms_address(struct kallsyms *symbols, const char *module, const char *name,
                      struct srcpos where, uint64_t *address, struct error *err);

/* The symbol that covers the address, or NULL. */
const struct kernel_symbol *kallsyms_find(struct kallsyms *symbols, uint64_t address);

/* Visits each address at which a function starts, rising; none if the kernel hides them. */
void kallsyms_each_function(struct kallsyms *symbols,
                            void (*visit)(void *context, const struct kernel_symbol *symbol,
                                          uint64_t end),
                            void *context);
