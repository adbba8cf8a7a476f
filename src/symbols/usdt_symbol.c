/*
 * elf_symbols.h will not do here: operands also name labels and thread-local variables, and static
 * variables of one name are told apart only by the source file that precedes them in the table.
 */
#include "symbols/usdt_symbol.h"

#include <gelf.h>
#include <string.h>

#include "symbols/elf_symbols.h"

#define MAX_NAMESAKES 256
#define MAX_FUNCTION_SIZE MIB

struct namesakes {
    struct namesake {
        uint64_t value;
        int source_file; /* the index of its STT_FILE symbol; 0 for a global */
    } items[MAX_NAMESAKES];
    size_t count;
    int source_file_of_site; /* known if the site is in a static function */
};

static void note_symbol(struct namesakes *found, struct namesake symbol)
{
    for (size_t i = 0; i < found->count; i++)
        if (found->items[i].value == symbol.value)
            return;
    if (found->count < MAX_NAMESAKES)
        found->items[found->count++] = symbol;
}

static void search_table(Elf *elf, uint32_t type, const char *name, uint64_t site,
                         bool is_thread_local, struct namesakes *found)
{
    GElf_Shdr header = { 0 };
    Elf_Scn *section = NULL;
    while ((section = elf_nextscn(elf, section)))
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            break;
    Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
    size_t length = strlen(name);
    int source_file = 0;
    GElf_Sym symbol;
    for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
        int kind = GELF_ST_TYPE(symbol.st_info);
        if (kind == STT_FILE)
            source_file = i;
        if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
            source_file = 0;
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS)
            continue;
        if (kind == STT_FUNC && site - symbol.st_value < symbol.st_size)
            found->source_file_of_site = source_file;
        const char *text = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (text && !strncmp(text, name, length) && (!text[length] || text[length] == '@') &&
            (kind == STT_TLS) == is_thread_local)
            note_symbol(found, (struct namesake){ symbol.st_value, source_file });
    }
}

/* Whether four bytes of the code spell the address, outright or relative to an instruction's end.
 */
static bool code_mentions(const uint8_t *code, const struct elf_symbol *function, uint64_t address)
{
    for (uint64_t end = 4; end <= function->size; end++) {
        int32_t word;
        memcpy(&word, code + end - 4, 4);
        uint64_t immediate_size = address - (function->address + end + (uint64_t)word);
        if ((uint64_t)word == address || immediate_size <= 1 || immediate_size == 4)
            return true;
    }
    return false;
}

static const struct namesake *choose(struct elf_file *file, const struct namesakes *found,
                                     uint64_t site)
{
    if (found->count == 1)
        return &found->items[0];
    for (size_t i = 0; found->source_file_of_site && i < found->count; i++)
        if (found->items[i].source_file == found->source_file_of_site)
            return &found->items[i];

    /* The table does not say which file a global function came from, but its code may. */
    AUTO_ARENA struct arena arena = { 0 };
    const struct elf_symbol *function = elf_symbol_at(file, site);
    const uint8_t *code = function && function->size <= MAX_FUNCTION_SIZE
                              ? elf_file_read(file, &arena, function->address, function->size)
                              : NULL;
    const struct namesake *mentioned = NULL;
    for (size_t i = 0; code && i < found->count; i++) {
        if (!code_mentions(code, function, found->items[i].value))
            continue;
        if (mentioned)
            return NULL;
        mentioned = &found->items[i];
    }
    return mentioned;
}

/* A program's thread-local block ends at the FS base. */
static uint64_t thread_block_size(const struct elf_file *file)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_TLS)
            return round_up(segment.p_vaddr + segment.p_memsz, MAX(segment.p_align, 1)) -
                   segment.p_vaddr;
    return 0;
}

const char *usdt_find_symbol(struct elf_file *file, const char *name, uint64_t site,
                             bool is_thread_local, uint64_t *value)
{
    struct namesakes found = { 0 };
    search_table(file->elf, SHT_SYMTAB, name, site, is_thread_local, &found);
    if (!found.count && elf_file_debug_file(file))
        search_table(file->debug_file->elf, SHT_SYMTAB, name, site, is_thread_local, &found);
    if (!found.count)
        search_table(file->elf, SHT_DYNSYM, name, site, is_thread_local, &found);
    if (!found.count)
        return strncmp(name, ".L", 2) ? "its symbol was stripped away"
                                      : "it names a label that the assembler did not keep";
    const struct namesake *chosen = choose(file, &found, site);
    if (!chosen)
        return "several variables have that name";
    *value = chosen->value - (is_thread_local ? thread_block_size(file) : 0);
    return NULL;
}
