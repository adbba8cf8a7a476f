/* The functions that stripping has left without a symbol, named as code_names.h names them. */
#pragma once

#include "symbols/elf_symbols.h"

/* `main`, and Go's functions other than its assembly, whose convention the table does not give. */
const struct elf_symbols *stripped_named_functions(struct elf_file *file);

/* The others that .eh_frame describes and that a call may lead to: "0x1a2b0". */
const struct elf_symbols *stripped_numbered_functions(struct elf_file *file);
