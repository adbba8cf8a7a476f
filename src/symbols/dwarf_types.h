/*
 * The types of functions' arguments, from the DWARF of a file or of its debug file. libdw is loaded
 * on first use. Types last as long as the file, and their pointers refer to the process.
 */
#pragma once

#include "dlang/probe.h"
#include "symbols/elf_file.h"
#include "symbols/operand.h"
#include "types/program_types.h"

/* For probe.types, which lets scripts name the file's types and constants. Reads nothing yet. */
struct program_types *dwarf_program_types(struct elf_file *file);

/*
 * For the function that begins at `address`. Fails, saying why, if no DWARF describes it.
 *
 * At entry, `source` counts as arg0, arg1... do: see entry_operand(). It differs from the index in
 * args[] after a float or a structure. At return, args[0] is source 0, the offset, and args[1]
 * begins at source 1, which is %rax; a structure of up to 16 bytes goes on in source 2, %rdx.
 */
bool dwarf_signature(struct elf_file *file, uint64_t address, bool is_return,
                     struct probe_signature *signature, struct error *err);

/* The type of the variable at `address`, or NULL if no DWARF describes it. */
const struct type *dwarf_variable_type(struct elf_file *file, uint64_t address);

/* Where raw argument `source` is at a function's first instruction, by the System V ABI. */
static inline struct operand entry_operand(unsigned source)
{
    static const enum operand_register registers[] = { OPERAND_RDI, OPERAND_RSI, OPERAND_RDX,
                                                       OPERAND_RCX, OPERAND_R8,  OPERAND_R9 };
    struct operand operand = operand_of_size(8, true);
    operand.is_memory = source >= COUNT_OF(registers);
    operand.base = operand.is_memory ? OPERAND_RSP : registers[source];
    /* The return address comes first. */
    operand.displacement = operand.is_memory ? 8 * (int64_t)(source - COUNT_OF(registers) + 1) : 0;
    return operand;
}

/* For elf_file_close(). Accepts NULL. */
void dwarf_types_close(struct dwarf_types *types);
