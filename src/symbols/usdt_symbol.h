/* The symbols that operands name. Private to this folder. */
#pragma once

#include "symbols/elf_file.h"

/*
 * Gives NULL and the address of what the code at `site` means by `name`, or else why not. For a
 * thread-local variable of a program, the value is its offset from the FS base.
 */
const char *usdt_find_symbol(struct elf_file *file, const char *name, uint64_t site,
                             bool is_thread_local, uint64_t *value);
