#include "provider/user/points.h"

#include <string.h>

#include "symbols/dwarf_types.h"

#define WORD_SIZE 8

struct point_finder {
    const struct user_probe *probe;
    struct probe_needs needs;
    struct arena *arena;
    probe_points *points;
    struct error *err;
};

static struct operand in_register(enum operand_register name)
{
    struct operand operand = operand_of_size(WORD_SIZE, true);
    operand.base = name;
    return operand;
}

static struct operand argument_operand(enum convention convention, unsigned index)
{
    static const enum operand_register go_registers[] = { OPERAND_RAX, OPERAND_RBX, OPERAND_RCX,
                                                          OPERAND_RDI, OPERAND_RSI, OPERAND_R8,
                                                          OPERAND_R9,  OPERAND_R10, OPERAND_R11 };
    if (convention == CONVENTION_C)
        return entry_operand(index);
    size_t in_registers = convention == CONVENTION_GO ? COUNT_OF(go_registers) : 0;
    if (index < in_registers)
        return in_register(go_registers[index]);
    struct operand operand = in_register(OPERAND_RSP);
    operand.is_memory = true;
    operand.displacement = (int64_t)(index - in_registers + 1) * WORD_SIZE;
    return operand;
}

static size_t arguments_used(const struct point_finder *finder)
{
    uint32_t used = finder->needs.used_arguments;
    return used ? (size_t)(32 - __builtin_clz(used)) : 0;
}

static bool add_at(struct point_finder *finder, const struct surveyed *instruction,
                   struct probe_point point)
{
    if (instruction->uprobe_obstacle)
        return fail(finder->err, NOWHERE, 0, "%s", instruction->uprobe_obstacle);
    point.address = instruction->address;
    VEC_PUSH(finder->arena, finder->points, point);
    return true;
}

static struct probe_point with_arguments(struct point_finder *finder, enum convention convention)
{
    size_t count = arguments_used(finder);
    struct operand *operands = NEW_ARRAY(finder->arena, struct operand, count);
    for (unsigned i = 0; i < count; i++)
        operands[i] = argument_operand(convention, i);
    return (struct probe_point){ .operands = operands, .operand_count = count };
}

static struct probe_point with_result(struct point_finder *finder,
                                      const struct surveyed_function *function, uint64_t address)
{
    struct operand operands[] = {
        operand_of_size(WORD_SIZE, true),
        in_register(OPERAND_RAX),
        in_register(function->convention == CONVENTION_GO ? OPERAND_RBX : OPERAND_RDX),
    };
    if (finder->needs.used_arguments & 1)
        operands[0].displacement = (int64_t)(address - function->address);
    return (struct probe_point){
        .function_address = function->address,
        .function_size = function->size,
        .operands = arena_copy(finder->arena, operands, sizeof(operands)),
        .operand_count = COUNT_OF(operands),
    };
}

static bool add_returns(struct point_finder *finder, const struct surveyed_function *function,
                        struct arena *scratch)
{
    struct function_exits exits = function_exits(scratch, function);
    const struct surveyed *entry = function_entry(function, false);
    bool knows_offset = exits.sites.count == 1 || !(finder->needs.used_arguments & 1);
    if (exits.is_plain_leaf && exits.sites.count && knows_offset && !entry->uprobe_obstacle &&
        finder->probe->allows_return_hook && !finder->needs.sees_place &&
        !neighbour_jumps_into(function, function->address,
                              function->address + function->size - 1)) {
        struct probe_point point =
            with_result(finder, function, exits.sites.items[0].instruction.address);
        point.hooks_return = true;
        return add_at(finder, entry, point);
    }
    VEC_EACH (exit, &exits.sites) {
        struct probe_point point = with_result(finder, function, exit->instruction.address);
        point.guard = exit->guard;
        point.condition = exit->instruction.condition;
        point.target = exit->target;
        if (!add_at(finder, &exit->instruction, point))
            return false;
    }
    return true;
}

static bool add_function(struct point_finder *finder, uint64_t address)
{
    AUTO_ARENA struct arena scratch = { 0 };
    const struct user_probe *probe = finder->probe;
    struct surveyed_function function =
        function_survey(&scratch, probe->file->elf, probe->symbol, address);
    if (!function.code.count)
        return fail(finder->err, NOWHERE, 0, "its code cannot be read");
    if (probe->kind == USER_RETURN)
        return add_returns(finder, &function, &scratch);
    return add_at(finder, function_entry(&function, finder->needs.sees_place),
                  with_arguments(finder, function.convention));
}

/* Only the chosen function is ever called, so probing them all spares asking which it is. */
static bool add_choices(struct point_finder *finder)
{
    static const char *const in_vdso[] = { "time", "gettimeofday", "__gettimeofday" };
    const struct elf_symbol *symbol = finder->probe->symbol;
    struct user_file *file = finder->probe->file;
    for (size_t i = 0; i < COUNT_OF(in_vdso); i++)
        if (strcmp(symbol->name, in_vdso[i]) == 0 && strncmp(file->name, "libc", 4) == 0)
            return !finder->probe->provided.is_named ||
                   fail(finder->err, NOWHERE, 0,
                        "calls go straight to the kernel's vDSO, which takes no probes");
    struct surveyed_function resolver =
        function_survey(finder->arena, file->elf, symbol, symbol->address);
    address_list choices = resolver_choices(finder->arena, &resolver);
    VEC_EACH (choice, &choices)
        if (!add_function(finder, *choice))
            return false;
    return choices.count ||
           fail(finder->err, NOWHERE, 0, "it is an IFUNC, and what it chooses cannot be told");
}

static void add_note(struct point_finder *finder, const struct usdt_site *note)
{
    struct elf_file *elf = finder->probe->file->elf;
    struct usdt_operands operands = { 0 };
    if (finder->needs.used_arguments)
        usdt_read_operands(elf, note, finder->arena, &operands);
    size_t count = MIN(operands.count, arguments_used(finder));
    for (size_t i = 0; i < count; i++)
        if (operands.items[i].unreadable && finder->needs.used_arguments >> i & 1)
            warn_at(elf->warner, NOWHERE, "%s: reading arg%zu of %s will be an error: %s",
                    elf->path, i, finder->probe->provided.probe.parts[PROBE_NAME],
                    operands.items[i].unreadable);
    VEC_PUSH(finder->arena, finder->points,
             (struct probe_point){ note->address, note->semaphore, .operand_count = count,
                                   .operands = arena_copy(finder->arena, operands.items,
                                                          count * sizeof(operands.items[0])) });
}

/* The site passes an array of words, which stands in for the registers. */
static void add_packet_site(struct point_finder *finder)
{
    struct usdt_operands twins;
    usdt_read_operands(finder->probe->file->elf, finder->probe->notes.items[0], finder->arena,
                       &twins);
    struct operand *operands = NEW_ARRAY(finder->arena, struct operand, twins.count);
    for (size_t i = 0; i < twins.count; i++) {
        operands[i] = operand_of_size(twins.items[i].size, twins.items[i].is_signed);
        operands[i].base = (enum operand_register)(i * WORD_SIZE);
    }
    VEC_PUSH(finder->arena, finder->points,
             (struct probe_point){ .operands = operands, .operand_count = twins.count });
}

bool find_points(const struct user_probe *probe, struct probe_needs needs, struct arena *arena,
                 probe_points *points, struct error *err)
{
    struct point_finder finder = { probe, needs, arena, points, err };
    *points = (probe_points){ 0 };
    if (probe->kind == USER_PACKET_SITE) {
        add_packet_site(&finder);
    } else if (probe->kind == USER_STATIC) {
        VEC_EACH (note, &probe->notes)
            add_note(&finder, *note);
    } else if (probe->kind == USER_OFFSET) {
        struct surveyed instruction = { probe->symbol->address + probe->offset };
        return add_at(
            &finder, &instruction,
            with_arguments(&finder, function_convention(probe->file->elf, probe->symbol)));
    } else if (probe->symbol->kind == ELF_INDIRECT_FUNCTION) {
        return add_choices(&finder);
    } else {
        return add_function(&finder, probe->symbol->address);
    }
    return true;
}
