#include "symbols/stripped.h"

#include <string.h>

#include "symbols/code_names.h"
#include "symbols/go_table.h"
#include "symbols/unwind_table.h"

static void add(struct elf_file *file, struct elf_symbols *list, uint64_t start, uint64_t end,
                const char *name)
{
    VEC_PUSH(&file->arena, list,
             (struct elf_symbol){ start, end - start, name, ELF_FUNCTION, .is_local = true });
}

const struct elf_symbols *stripped_named_functions(struct elf_file *file)
{
    if (file->stripped_named)
        return file->stripped_named;
    struct elf_symbols *list = file->stripped_named = NEW(&file->arena, struct elf_symbols);
    VEC_EACH (function, go_functions_of(file))
        if (!(function->flags & GO_IS_ASSEMBLY) && !elf_symbol_at(file, function->start))
            add(file, list, function->start, function->end, function->name);
    if (!program_entry(file) || elf_symbol_named(file, "main"))
        return list;
    uint64_t main_address = address_of_main(file);
    const struct frame_description *frame = eh_frame_at(file, main_address);
    if (frame && frame->start == main_address && !elf_symbol_at(file, main_address))
        add(file, list, frame->start, frame->end, "main");
    return list;
}

const struct elf_symbols *stripped_numbered_functions(struct elf_file *file)
{
    if (file->stripped_numbered)
        return file->stripped_numbered;
    struct elf_symbols *list = file->stripped_numbered = NEW(&file->arena, struct elf_symbols);
    VEC_EACH (frame, eh_frame_descriptions(file)) {
        const char *name = code_name_at(file, frame->start).text;
        /* A cold part has a description too, but it starts with its function's frame in place. */
        if (name && strncmp(name, "0x", 2) == 0 &&
            eh_frame_stack_top(file, frame->start) == STACK_TOP_IS_RETURN_ADDRESS)
            add(file, list, frame->start, frame->end, name);
    }
    return list;
}
