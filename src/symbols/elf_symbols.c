#include "symbols/elf_symbols.h"

#include <gelf.h>
#include <string.h>

#define RADIX_BITS 11
#define RADIX (1U << RADIX_BITS)
#define VERSION_IS_HIDDEN 0x8000
/* How far to look back for a symbol that holds smaller ones. */
#define MAX_NESTED_SYMBOLS 16

struct symbol_index {
    struct elf_symbols all;
};

static Elf_Data *section_of_type(Elf *elf, uint32_t type, GElf_Shdr *header, bool *is_damaged)
{
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));)
        if (gelf_getshdr(each, header) && header->sh_type == type) {
            Elf_Data *data = elf_getdata(each, NULL);
            *is_damaged |= !data;
            return data;
        }
    return NULL;
}

static bool classify(const GElf_Sym *raw, enum elf_symbol_kind *kind)
{
    if (raw->st_shndx == SHN_UNDEF || raw->st_shndx == SHN_ABS)
        return false;
    int type = GELF_ST_TYPE(raw->st_info);
    *kind = type == STT_FUNC        ? ELF_FUNCTION
            : type == STT_GNU_IFUNC ? ELF_INDIRECT_FUNCTION
                                    : ELF_VARIABLE;
    return *kind != ELF_VARIABLE || type == STT_OBJECT;
}

static void add_table(struct elf_file *file, const struct elf_file *source, uint32_t type)
{
    bool is_damaged = false;
    GElf_Shdr header, version_header;
    Elf_Data *table = section_of_type(source->elf, type, &header, &is_damaged);
    Elf_Data *versions = type == SHT_DYNSYM ? section_of_type(source->elf, SHT_GNU_versym,
                                                              &version_header, &is_damaged)
                                            : NULL;
    GElf_Sym raw;
    for (int i = 0; table && gelf_getsym(table, i, &raw); i++) {
        struct elf_symbol symbol = { raw.st_value, raw.st_size };
        if (!classify(&raw, &symbol.kind))
            continue;
        symbol.name = elf_strptr(source->elf, header.sh_link, raw.st_name);
        is_damaged |= !symbol.name;
        if (!symbol.name || !symbol.name[0])
            continue;
        symbol.is_local = GELF_ST_BIND(raw.st_info) == STB_LOCAL;
        GElf_Versym version;
        symbol.is_old_version =
            versions && gelf_getversym(versions, i, &version) && (version & VERSION_IS_HIDDEN);
        const char *at = strchr(symbol.name + 1, '@');
        if (at) {
            symbol.is_old_version = at[1] != '@';
            symbol.name = arena_strndup(&file->arena, symbol.name, (size_t)(at - symbol.name));
        }
        VEC_PUSH(&file->arena, &file->symbols->all, symbol);
    }
    if (is_damaged)
        warn_at(file->warner, NOWHERE, "%s: the symbol table is damaged, so names are missing",
                source->path);
}

#define ORDER_BY(left, right)                 \
    do {                                      \
        if ((left) != (right))                \
            return (left) < (right) ? -1 : 1; \
    } while (0)

static int by_fame(const void *left, const void *right)
{
    const struct elf_symbol *a = left, *b = right;
    ORDER_BY(a->size == 0, b->size == 0);
    ORDER_BY(a->is_local, b->is_local);
    ORDER_BY(a->is_old_version, b->is_old_version);
    ORDER_BY(strspn(a->name, "_"), strspn(b->name, "_"));
    ORDER_BY(strlen(a->name), strlen(b->name));
    return strcmp(a->name, b->name);
}

/* A radix sort: a trace waits for this once for each library, and qsort() is much slower. */
static void sort_by_address(struct elf_symbols *all)
{
    uint64_t varying = 0;
    VEC_EACH (symbol, all)
        varying |= symbol->address ^ all->items[0].address;
    struct elf_symbol *spare = must_calloc(all->count, sizeof(*spare));
    struct elf_symbol *from = all->items, *to = spare;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += RADIX_BITS) {
        size_t starts[RADIX + 1] = { 0 };
        for (size_t i = 0; i < all->count; i++)
            starts[(from[i].address >> shift) % RADIX + 1]++;
        for (size_t digit = 1; digit < RADIX; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < all->count; i++)
            to[starts[(from[i].address >> shift) % RADIX]++] = from[i];
        struct elf_symbol *sorted = to;
        to = from;
        from = sorted;
    }
    if (from == spare)
        memcpy(all->items, spare, all->count * sizeof(*spare));
    free(spare);
}

static void sort_aliases(struct elf_symbols *all)
{
    for (size_t start = 0, end = 0; start < all->count; start = end) {
        while (end < all->count && all->items[end].address == all->items[start].address)
            end++;
        if (end - start > 1)
            qsort(all->items + start, end - start, sizeof(all->items[0]), by_fame);
    }
}

static bool is_repeat(const struct elf_symbols *kept, const struct elf_symbol *symbol)
{
    size_t nearest = kept->count - MIN(kept->count, MAX_NESTED_SYMBOLS);
    for (size_t i = kept->count; i > nearest && kept->items[i - 1].address == symbol->address; i--)
        if (!strcmp(kept->items[i - 1].name, symbol->name))
            return true;
    return false;
}

const struct elf_symbols *elf_symbols_of(struct elf_file *file)
{
    if (file->symbols)
        return &file->symbols->all;
    file->symbols = NEW(&file->arena, struct symbol_index);
    struct elf_symbols *all = &file->symbols->all;
    add_table(file, file, SHT_SYMTAB);
    if (all->count == 0 && elf_file_debug_file(file))
        add_table(file, file->debug_file, SHT_SYMTAB);
    add_table(file, file, SHT_DYNSYM);
    if (all->count == 0)
        return all;

    sort_by_address(all);
    sort_aliases(all);
    size_t count = all->count;
    all->count = 0;
    for (size_t i = 0; i < count; i++)
        if (!is_repeat(all, &all->items[i]))
            all->items[all->count++] = all->items[i];
    return all;
}

static size_t count_up_to(const struct elf_symbols *all, uint64_t address)
{
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all->items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct elf_symbol *elf_symbol_before(struct elf_file *file, uint64_t address)
{
    const struct elf_symbols *all = elf_symbols_of(file);
    size_t count = count_up_to(all, address);
    return count ? elf_symbol_at(file, all->items[count - 1].address) : NULL;
}

const struct elf_symbol *elf_symbol_at(struct elf_file *file, uint64_t address)
{
    const struct elf_symbols *all = elf_symbols_of(file);
    size_t low = count_up_to(all, address);
    for (int tried = 0; low > 0 && tried < MAX_NESTED_SYMBOLS; tried++) {
        const struct elf_symbol *symbol = &all->items[--low];
        while (low > 0 && all->items[low - 1].address == symbol->address)
            symbol = &all->items[--low];
        if (address - symbol->address < MAX(symbol->size, 1))
            return symbol;
    }
    return NULL;
}

static int obscurity(const struct elf_symbol *symbol)
{
    return 2 * symbol->is_local + symbol->is_old_version;
}

const struct elf_symbol *elf_symbol_named(struct elf_file *file, const char *name)
{
    const struct elf_symbol *best = NULL;
    VEC_EACH (symbol, elf_symbols_of(file))
        if (!strcmp(symbol->name, name) && (!best || obscurity(symbol) < obscurity(best)))
            best = symbol;
    return best;
}
