/* Reads the signature of each function of an ELF file, and some names, from its DWARF. */
#include "symbols/dwarf_types.h"
#include "symbols/elf_symbols.h"
#include "target.h"
#include "walk_types.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    struct elf_file *file = elf_file_from_memory(data, size, "input", (struct warner){ 0 }, &err);
    if (!file)
        return 0;
    VEC_EACH (symbol, elf_symbols_of(file))
        for (int is_return = 0; is_return < 2; is_return++) {
            struct probe_signature signature;
            if (dwarf_signature(file, symbol->address, is_return, &signature, &err))
                walk_signature(&signature);
        }
    struct program_types *types = dwarf_program_types(file);
    int64_t value;
    const struct type *found[] = { types->find(types, "struct node"), types->find(types, "node"),
                                   types->find_enumerator(types, "BLUE", &value) };
    for (size_t i = 0; i < COUNT_OF(found); i++)
        if (found[i])
            walk_type(found[i], 2);
    elf_file_close(file);
    return 0;
}
