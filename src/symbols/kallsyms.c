#include "symbols/kallsyms.h"

#include <string.h>

#include "base/file.h"
#include "base/suggest.h"

#define KERNEL_PROPER "vmlinux"
#define LARGEST_FILE (256 * MIB)
/* Sizes are not listed, so a symbol is taken to reach the next, if that is not absurdly far. */
#define LARGEST_SYMBOL (16 * MIB)
#define LAST_SYMBOL_SIZE (4 * KIB)
#define FIRST_MODULE_ADDRESS UINT64_C(0xffffffffa0000000)

struct kallsyms {
    struct arena arena;
    const char *path;
    bool is_read, is_read_again, has_failed;
    struct error failure;
    VEC(struct kernel_symbol) list; /* by address */
};

struct kallsyms *kallsyms_open(const char *path)
{
    struct kallsyms *symbols = must_calloc(1, sizeof(*symbols));
    symbols->path = path;
    return symbols;
}

void kallsyms_close(struct kallsyms *symbols)
{
    arena_free(&symbols->arena);
    free(symbols);
}

/* "ffffffff81000000 T name", then for a module a tab and "[module]". */
static void add_line(struct kallsyms *symbols, char *line)
{
    struct kernel_symbol symbol = { strtoull(line, &line, 16), .module = KERNEL_PROPER };
    if (line[0] != ' ' || !line[1] || line[2] != ' ')
        return;
    symbol.is_function = strchr("tTwW", line[1]) != NULL;
    line += 3;
    symbol.name = strsep(&line, "\t");
    if (line && line[0] == '[') {
        line++;
        symbol.module = strsep(&line, "]");
    }
    VEC_PUSH(&symbols->arena, &symbols->list, symbol);
}

/* Of several names for one address, the kernel uses the first listed, which is put last here. */
static int by_address(const void *first, const void *second)
{
    const struct kernel_symbol *a = first;
    const struct kernel_symbol *b = second;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return a->name > b->name ? -1 : 1;
}

static bool read_symbols(struct kallsyms *symbols)
{
    if (symbols->is_read)
        return !symbols->has_failed;
    struct file_contents text;
    symbols->is_read = true;
    symbols->has_failed =
        !file_read(&symbols->arena, symbols->path, LARGEST_FILE, &text, &symbols->failure);
    if (symbols->has_failed)
        return false;
    for (char *rest = text.bytes; rest;)
        add_line(symbols, strsep(&rest, "\n"));
    if (symbols->list.count)
        qsort(symbols->list.items, symbols->list.count, sizeof(struct kernel_symbol), by_address);
    return true;
}

static bool explain_absence(const struct kallsyms *symbols, const char *module, const char *name,
                            struct srcpos where, struct error *err)
{
    struct suggestion suggestion = { name };
    bool lists_variables = false;
    VEC_EACH (symbol, &symbols->list) {
        suggestion_offer(&suggestion, symbol->name);
        lists_variables = lists_variables || strcmp(symbol->name, "init_task") == 0;
    }
    if (!lists_variables)
        return fail(err, where, 0,
                    "the kernel lists no symbol `%s; it lists only functions, and variables need a "
                    "kernel built with CONFIG_KALLSYMS_ALL",
                    name);
    if (suggestion.best)
        return fail(err, where, 0, "the kernel has no symbol `%s; did you mean `%s?", name,
                    suggestion.best);
    return fail(err, where, 0, "the kernel has no symbol %s`%s", module ? module : "", name);
}

bool kallsyms_address(struct kallsyms *symbols, const char *module, const char *name,
                      struct srcpos where, uint64_t *address, struct error *err)
{
    if (!read_symbols(symbols))
        return fail(err, where, symbols->failure.cause, "%s", symbols->failure.text);
    if (module && (strcmp(module, "genunix") == 0 || strcmp(module, "unix") == 0))
        module = KERNEL_PROPER;
    VEC_EACH (symbol, &symbols->list) {
        if (strcmp(symbol->name, name) != 0 || (module && strcmp(symbol->module, module) != 0))
            continue;
        *address = symbol->address;
        return symbol->address ||
               fail(err, where, 0,
                    "the kernel hides the address of `%s; that needs root or CAP_SYSLOG, and "
                    "kernel.kptr_restrict under 2",
                    name);
    }
    return explain_absence(symbols, module, name, where, err);
}

static uint64_t end_of(const struct kallsyms *symbols, const struct kernel_symbol *symbol)
{
    uint64_t usual = round_up(symbol->address + LAST_SYMBOL_SIZE, LAST_SYMBOL_SIZE);
    if (symbol + 1 == symbols->list.items + symbols->list.count)
        return usual;
    const struct kernel_symbol *next = symbol + 1;
    bool is_adjacent = next->address - symbol->address <= LARGEST_SYMBOL &&
                       next->is_function == symbol->is_function &&
                       strcmp(next->module, symbol->module) == 0 &&
                       strcmp(symbol->module, "bpf") != 0;
    return is_adjacent ? next->address : MIN(next->address, usual);
}

static const struct kernel_symbol *search(const struct kallsyms *symbols, uint64_t address)
{
    size_t after = 0;
    for (size_t end = symbols->list.count; after < end;) {
        size_t middle = (after + end) / 2;
        if (symbols->list.items[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    const struct kernel_symbol *symbol = after ? &symbols->list.items[after - 1] : NULL;
    return symbol && address < end_of(symbols, symbol) ? symbol : NULL;
}

const struct kernel_symbol *kallsyms_find(struct kallsyms *symbols, uint64_t address)
{
    /* The kernel lies in the upper half of the address space. */
    if ((int64_t)address >= 0 || !read_symbols(symbols))
        return NULL;
    const struct kernel_symbol *symbol = search(symbols, address);
    bool may_be_new =
        address >= FIRST_MODULE_ADDRESS && (!symbol || !strcmp(symbol->module, "bpf"));
    if (!may_be_new || symbols->is_read_again)
        return symbol;
    /* Modules and BPF programs may have come since the list was read to compile the script. */
    symbols->is_read_again = true;
    symbols->is_read = false;
    memset(&symbols->list, 0, sizeof(symbols->list));
    return kallsyms_find(symbols, address);
}

void kallsyms_each_function(struct kallsyms *symbols,
                            void (*visit)(void *context, const struct kernel_symbol *symbol,
                                          uint64_t end),
                            void *context)
{
    if (!read_symbols(symbols))
        return;
    VEC_EACH (symbol, &symbols->list) {
        if (!symbol->is_function || (int64_t)symbol->address >= 0)
            continue;
        uint64_t end = end_of(symbols, symbol);
        if (end > symbol->address)
            visit(context, symbol, end);
    }
}
