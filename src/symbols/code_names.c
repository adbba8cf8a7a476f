#include "symbols/code_names.h"

#include <inttypes.h>

#include "symbols/elf_symbols.h"
#include "symbols/go_table.h"
#include "symbols/unwind_table.h"

#define LONGEST_UNSIZED_FUNCTION 256

static const char *dynamic_symbol(struct elf_file *file, uint64_t index)
{
    struct elf_section symbols, names;
    if (!elf_file_section(file, ".dynsym", &symbols) ||
        !elf_file_section(file, ".dynstr", &names) || !symbols.bytes)
        return NULL;
    struct reader reader = { symbols.bytes, symbols.size };
    read_bytes(&reader, index * sizeof(Elf64_Sym));
    uint64_t name = read_le(&reader, 4);
    bool is_sound = name && name < names.size && memchr(names.bytes + name, 0, names.size - name);
    return is_sound ? (const char *)names.bytes + name : NULL;
}

static const char *target_of_slot(struct elf_file *file, const char *table, uint64_t slot)
{
    struct elf_section section;
    if (!elf_file_section(file, table, &section))
        return NULL;
    Elf64_Rela entry;
    for (size_t at = 0; at + sizeof(entry) <= section.size; at += sizeof(entry)) {
        memcpy(&entry, section.bytes + at, sizeof(entry));
        if (entry.r_offset != slot)
            continue;
        if (ELF64_R_TYPE(entry.r_info) != R_X86_64_IRELATIVE)
            return dynamic_symbol(file, ELF64_R_SYM(entry.r_info));
        const struct elf_symbol *picker = elf_symbol_at(file, (uint64_t)entry.r_addend);
        return picker ? picker->name : NULL;
    }
    return NULL;
}

/* Each stub jumps through a slot that a relocation names. */
static struct code_name name_stub(struct elf_file *file, const char *table, uint64_t address)
{
    static const uint8_t jump[] = { 0xff, 0x25 };
    struct elf_section section;
    if (!elf_file_section(file, table, &section) || address - section.address >= section.size)
        return (struct code_name){ 0 };
    bool is_bare = strcmp(table, ".plt.got") == 0 && section.bytes[0] == jump[0];
    size_t size = is_bare ? 8 : 16, at = (address - section.address) / size * size;
    size = MIN(size, section.size - at);
    const uint8_t *found = memmem(section.bytes + at, size, jump, sizeof(jump));
    const char *target = NULL;
    if (found) {
        struct reader rest = { found + sizeof(jump),
                               size - (size_t)(found - (section.bytes + at)) - sizeof(jump) };
        uint64_t slot = (uint64_t)(int32_t)read_le(&rest, 4);
        slot += section.address + (uint64_t)(rest.at - section.bytes);
        target = target_of_slot(file, ".rela.plt", slot);
        target = target ? target : target_of_slot(file, ".rela.dyn", slot);
    }
    return (struct code_name){ arena_printf(&file->arena, "%s@plt", target ? target : ""),
                               section.address + at };
}

/* `_start` hands it to libc: "lea main(%rip), %rdi" or "mov $main, %rdi", and then a call. */
uint64_t address_of_main(struct elf_file *file)
{
    const size_t load_size = 7;
    const struct frame_description *start = eh_frame_at(file, file->entry);
    uint64_t size = start ? MIN(start->end - file->entry, LONGEST_START) : 0;
    AUTO_ARENA struct arena arena = { 0 };
    const uint8_t *code = elf_file_read(file, &arena, file->entry, size);
    for (size_t at = 0; code && at + load_size < size; at++) {
        struct reader reader = { code + at, size - at };
        uint64_t opcode = read_le(&reader, 3), operand = (uint64_t)(int32_t)read_le(&reader, 4);
        uint64_t next = read_le(&reader, 1);
        bool is_called = next == 0xff || next == 0xe8 || next == 0x67;
        if (is_called && opcode == 0x3d8d48)
            return file->entry + at + load_size + operand;
        if (is_called && opcode == 0xc7c748)
            return operand;
    }
    return 0;
}

static struct code_name name_described(struct elf_file *file,
                                       const struct frame_description *description)
{
    /* That of a signal frame starts a byte early, since nothing calls the code. */
    uint64_t start = description->start + description->family->is_signal_frame;
    const struct elf_symbol *symbol = elf_symbol_at(file, start);
    if (symbol && symbol->address == start)
        return (struct code_name){ symbol->name, start };
    if (description->family->is_signal_frame)
        return (struct code_name){ "sigreturn", start };
    if (start == file->entry && program_entry(file))
        return (struct code_name){ "_start", start };
    if (start == address_of_main(file))
        return (struct code_name){ "main", start };
    return (struct code_name){ arena_printf(&file->arena, "0x%" PRIx64, start), start };
}

static bool share_a_gap(struct elf_file *file, uint64_t start, uint64_t address, uint64_t longest)
{
    const struct frame_description *next = eh_frame_from(file, start);
    return address - start < longest && (!next || next->start > address);
}

/* Assembly that gives neither a size nor its frames. */
static struct code_name name_undescribed(struct elf_file *file, uint64_t address)
{
    const struct frame_description *next = eh_frame_from(file, address);
    if (next && next->start == address + 1 && is_base_of_context(file, next))
        return (struct code_name){ "__start_context", next->start };
    const struct elf_symbol *symbol = elf_symbol_before(file, address);
    if (symbol && !symbol->size && symbol->kind != ELF_VARIABLE &&
        share_a_gap(file, symbol->address, address, LONGEST_UNSIZED_FUNCTION))
        return (struct code_name){ symbol->name, symbol->address };
    if (share_a_gap(file, file->entry, address, LONGEST_START) && program_entry(file))
        return (struct code_name){ "_start", file->entry };
    return (struct code_name){ 0 };
}

struct code_name code_name_at(struct elf_file *file, uint64_t address)
{
    static const char *const stub_tables[] = { ".plt", ".plt.sec", ".plt.got" };
    const struct elf_symbol *symbol = elf_symbol_at(file, address);
    if (symbol)
        return (struct code_name){ symbol->name, symbol->address };
    const struct go_function *function = go_function_at(file, address);
    if (function)
        return (struct code_name){ function->name, function->start };
    for (size_t i = 0; i < COUNT_OF(stub_tables); i++) {
        struct code_name stub = name_stub(file, stub_tables[i], address);
        if (stub.text)
            return stub;
    }
    const struct frame_description *description = eh_frame_at(file, address);
    return description ? name_described(file, description) : name_undescribed(file, address);
}
