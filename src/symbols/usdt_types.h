/*
 * The types of USDT probes' arguments, from the note that `dtrace -h` and `dtrace -G` add.
 * docs/usdt.md has its format. The note is read on first use; a damaged one costs a warning.
 * Types last as long as the file, and their pointers refer to the process.
 */
#pragma once

#include "dlang/probe.h"
#include "symbols/usdt.h"
#include "types/program_types.h"

/* For probe.types, which lets scripts name the note's types and constants. Reads nothing yet. */
struct program_types *usdt_program_types(struct elf_file *file);

/*
 * `source` is the index of an operand. Without a note, each argument is an integer of its
 * operand's size and sign. What is not the file's is in the arena.
 */
void usdt_signature(struct elf_file *file, const struct usdt_site *site, struct arena *arena,
                    struct probe_signature *signature);
