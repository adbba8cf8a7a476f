#include "inject/sites.h"

#include <string.h>

#include "symbols/eh_frame.h"

#define LARGEST_FUNCTION (16 * MIB)
#define LONGEST_SLIDE 6 /* instructions */
#define NEIGHBOURHOOD 256
#define JUMP 0xe9
#define SHORT_JUMP 0xeb

enum convention function_convention(struct elf_file *file, const struct elf_symbol *symbol)
{
    struct elf_section section;
    const char *last_dot = strrchr(symbol->name, '.');
    /* Go's names have a package; those of the C code that is linked with them do not. */
    if (!last_dot || !elf_file_section(file, ".go.buildinfo", &section))
        return CONVENTION_C;
    return strcmp(last_dot, ".abi0") == 0 ? CONVENTION_GO_STACK : CONVENTION_GO;
}

/* 0 if the address is not in code. */
static uint64_t code_after(const struct elf_file *file, uint64_t address)
{
    VEC_EACH (segment, &file->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_X &&
            address - segment->address < segment->file_size)
            return segment->file_size - (address - segment->address);
    return 0;
}

static uint64_t size_at(struct elf_file *file, const struct elf_symbol *symbol, uint64_t address)
{
    if (symbol->address != address)
        symbol = elf_symbol_at(file, address);
    if (symbol && symbol->address == address && symbol->size)
        return symbol->size;
    const struct frame_description *frame = eh_frame_at(file, address);
    if (frame)
        return frame->end - address;
    /* Nameless code may follow, as the PLT follows _init. */
    uint64_t size = MIN(code_after(file, address), elf_file_section_end(file, address) - address);
    frame = eh_frame_from(file, address);
    if (frame)
        size = MIN(size, frame->start - address);
    VEC_EACH (next, elf_symbols_of(file))
        if (next->address > address)
            return MIN(size, next->address - address);
    return size;
}

struct surveyed_function function_survey(struct arena *arena, struct elf_file *file,
                                         const struct elf_symbol *symbol, uint64_t address)
{
    struct surveyed_function function = { file, address, size_at(file, symbol, address),
                                          function_convention(file, symbol) };
    const uint8_t *bytes = function.size <= LARGEST_FUNCTION && is_code_address(file, address)
                               ? elf_file_read(file, arena, address, function.size)
                               : NULL;
    if (bytes)
        function.code = survey_code(arena, bytes, function.size, address, 0);
    return function;
}

bool is_code_address(const struct elf_file *file, uint64_t address)
{
    return code_after(file, address) > 0;
}

static const struct surveyed *next_after(const struct survey *code, const struct surveyed *one)
{
    bool is_adjacent =
        one + 1 < code->items + code->count && one[1].address == one->address + one->length;
    return is_adjacent && flow_goes_on(one->flow) ? one + 1 : NULL;
}

static bool is_jumped_to(const struct survey *code, uint64_t address)
{
    VEC_EACH (one, code)
        if ((one->flow == FLOW_JUMP || one->flow == FLOW_BRANCH) && one->target == address)
            return true;
    return false;
}

static bool starts_over(const struct surveyed_function *function, uint64_t address)
{
    const struct surveyed *one = survey_find(&function->code, address);
    while (one && (one->flow == FLOW_ONWARD || one->flow == FLOW_CALL))
        one = next_after(&function->code, one);
    return one && one->flow == FLOW_JUMP && one->target == function->address;
}

/* A Go function that finds its stack too small has it grown, and then starts again. */
static const struct surveyed *after_stack_check(const struct surveyed_function *function)
{
    const struct surveyed *entry = function->code.items;
    const struct surveyed *one = entry;
    for (int i = 0; one && i < LONGEST_SLIDE; i++) {
        const struct surveyed *next = next_after(&function->code, one);
        if (next && one->flow == FLOW_BRANCH && starts_over(function, one->target))
            entry = next;
        one = next;
    }
    return entry;
}

/* NULL if a probe on the next instruction would not see the same call in the same state. */
static const struct surveyed *slide(const struct survey *code, const struct surveyed *one)
{
    const struct surveyed *next = next_after(code, one);
    bool is_harmless = one->flow == FLOW_ONWARD && !one->changes_arguments && !one->enters_kernel;
    return is_harmless && next && !is_jumped_to(code, next->address) ? next : NULL;
}

/* A false alarm costs only speed, so nothing is decoded. */
bool neighbour_jumps_into(const struct surveyed_function *function, uint64_t start, uint64_t end)
{
    AUTO_ARENA struct arena arena = { 0 };
    uint64_t from = function->address - NEIGHBOURHOOD;
    const uint8_t *bytes = start < end && is_code_address(function->file, from)
                               ? elf_file_read(function->file, &arena, from, NEIGHBOURHOOD)
                               : NULL;
    for (size_t i = 0; bytes && i + 1 < NEIGHBOURHOOD; i++) {
        struct reader after = { bytes + i + 1, NEIGHBOURHOOD - i - 1 };
        size_t size = bytes[i] == SHORT_JUMP ? sizeof(int8_t) : sizeof(int32_t);
        uint64_t target = from + i + 1 + size + read_le(&after, size);
        if ((bytes[i] == SHORT_JUMP || bytes[i] == JUMP) && target > start && target <= end)
            return true;
    }
    return false;
}

const struct surveyed *function_entry(const struct surveyed_function *function, bool must_be_exact)
{
    const struct survey *code = &function->code;
    if (function->convention != CONVENTION_C)
        return after_stack_check(function);
    const struct surveyed *first = code->items;
    while (first->uprobe_obstacle && slide(code, first))
        first++;
    const struct surveyed *one = must_be_exact ? NULL : first;
    for (int i = 0; one && i < LONGEST_SLIDE; i++) {
        if (one->is_emulated && !one->uprobe_obstacle)
            return neighbour_jumps_into(function, first->address, one->address) ? first : one;
        /* A store could change what an argument points to, and a load could crash first. */
        one = one->touches_memory ? NULL : slide(code, one);
    }
    return first;
}

static bool starts_function(struct elf_file *file, uint64_t address)
{
    if (!is_code_address(file, address))
        return false;
    const struct frame_description *frame = eh_frame_at(file, address);
    const struct elf_symbol *symbol = elf_symbol_at(file, address);
    return (frame && frame->start == address) ||
           (symbol && symbol->address == address && symbol->kind == ELF_FUNCTION);
}

address_list resolver_choices(struct arena *arena, const struct surveyed_function *resolver)
{
    address_list choices = { 0 };
    VEC_EACH (one, &resolver->code) {
        bool is_new = one->flow == FLOW_ONWARD && one->target;
        VEC_EACH (known, &choices)
            is_new = is_new && *known != one->target;
        if (is_new && starts_function(resolver->file, one->target))
            VEC_PUSH(arena, &choices, one->target);
    }
    return choices;
}
