/* Takes an ELF file through all that stacks need of it: symbols, names, tables, and a walk. */
#include <assert.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "symbols/elf_symbols.h"
#include "symbols/stripped.h"
#include "symbols/unwind_copy.h"
#include "target.h"

#define BASE UINT64_C(0x10000000)
#define MOST_TRIED 48
#define MOST_FRAMES 16

static void name_everything(struct elf_file *file, const unwind_rows *rows)
{
    for (size_t i = 0; i < MIN(rows->count, MOST_TRIED); i++) {
        assert(i == 0 || rows->items[i - 1].address < rows->items[i].address);
        assert(rows->items[i].rule.kind < RULE_NODE);
        eh_frame_stack_top(file, rows->items[i].address);
        struct code_name name = code_name_at(file, rows->items[i].address + i % 2 * 17);
        assert(!name.text || strlen(name.text) < file->size + 32);
    }
    const struct elf_symbols *symbols = elf_symbols_of(file);
    for (size_t i = 0; i < MIN(symbols->count, MOST_TRIED); i++)
        assert(elf_symbol_named(file, symbols->items[i].name));
    VEC_EACH (function, stripped_named_functions(file))
        assert(strlen(function->name) < file->size);
    VEC_EACH (function, stripped_numbered_functions(file))
        assert(eh_frame_at(file, function->address));
}

/* The input is also the stack. */
static void walk(int fd, const uint8_t *data, size_t size, const unwind_rows *rows,
                 const struct elf_file *file)
{
    struct modules modules = { 0 };
    char *path = arena_printf(&modules.arena, "/proc/self/fd/%d", fd);
    struct stat status;
    fstat(fd, &status);
    struct mapping mapping = { BASE, BASE + size, 0, { 0, status.st_ino }, .path = path };
    struct region region = modules_region(&modules, &mapping);
    struct view view = { 1, { &region, 1 } };
    bool is_file = modules_open(&modules, &region, getpid());
    for (size_t i = 0; is_file && i < MIN(rows->count, MOST_TRIED); i++) {
        uint64_t registers[UNWIND_REGISTER_COUNT], frames[MOST_FRAMES];
        for (size_t j = 0; j < UNWIND_REGISTER_COUNT; j++)
            registers[j] = BASE + j * i * sizeof(uint64_t) % size;
        registers[UNWIND_RIP] = BASE + rows->items[i].address - unwind_table_origin(file);
        struct stack_copy copy = { registers, &(struct stack_piece){ BASE, data, size }, 1 };
        struct walked_stack stack = { frames, MOST_FRAMES };
        unwind_copy(&modules, &view, &copy, &stack);
        assert(stack.outcome != WALK_GOES_ON && stack.count > 0 && stack.count <= MOST_FRAMES);
        view_name(&view, registers[UNWIND_RIP]);
    }
    modules_free(&modules);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    struct error err;
    struct elf_file *file = elf_file_open(dup(fd), "/input", -1, (struct warner){ 0 }, &err);
    if (!file)
        return 0;
    AUTO_ARENA struct arena arena = { 0 };
    unwind_rows rows = unwind_table_rows(file, &arena);
    name_everything(file, &rows);
    walk(fd, data, size, &rows, file);
    elf_file_close(file);
    return 0;
}
