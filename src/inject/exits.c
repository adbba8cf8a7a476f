/* The instructions by which control leaves a function for good. */
#include <string.h>

#include "inject/sites.h"
#include "symbols/eh_frame.h"

#define MOST_PARTS 4
#define FUNCTION_ALIGNMENT 16
#define LARGEST_PART MIB
#define LARGEST_FRAMELESS_PART (4 * KIB) /* what is larger is a function, or the PLT */

/* The function itself, or a piece of it that the compiler moved out of the way. */
struct part {
    uint64_t start, end;
    struct survey code;
};

struct finder {
    struct arena *arena;
    const struct surveyed_function *function;
    struct part parts[MOST_PARTS];
    size_t part_count;
    struct function_exits exits;
};

static bool is_inside(const struct finder *finder, uint64_t address)
{
    for (size_t i = 0; i < finder->part_count; i++)
        if (address >= finder->parts[i].start && address < finder->parts[i].end)
            return true;
    return false;
}

static bool is_direct_jump(const struct surveyed *one)
{
    return one->flow == FLOW_JUMP || one->flow == FLOW_BRANCH;
}

static bool has_frame_at(const struct finder *finder, const struct surveyed *one)
{
    return eh_frame_stack_top(finder->function->file, one->address) == STACK_TOP_IS_OTHER;
}

static bool jumps_back(const struct finder *finder, const struct survey *code)
{
    VEC_EACH (one, code)
        if (is_direct_jump(one) && one->target != finder->function->address &&
            is_inside(finder, one->target))
            return true;
    return false;
}

/* A cold part has a name that says so, unless the file is stripped; then its behaviour must. */
static bool take_cold_part(struct finder *finder, const struct surveyed *jump)
{
    struct elf_file *file = finder->function->file;
    const struct elf_symbol *symbol = elf_symbol_at(file, jump->target);
    const struct frame_description *frame = eh_frame_at(file, jump->target);
    if (finder->part_count == MOST_PARTS || (symbol ? !strstr(symbol->name, ".cold") : !frame))
        return false;
    struct part part = { symbol ? symbol->address : frame->start,
                         symbol ? symbol->address + symbol->size : frame->end };
    uint64_t size = part.end - part.start;
    /* GCC makes no conditional tail calls, and packs cold parts tightly before all functions. */
    bool looks_cold = jump->flow == FLOW_BRANCH && part.end <= finder->function->address &&
                      jump->target % FUNCTION_ALIGNMENT;
    bool is_sure = symbol || looks_cold || has_frame_at(finder, jump);
    const uint8_t *bytes = size <= (is_sure ? LARGEST_PART : LARGEST_FRAMELESS_PART)
                               ? elf_file_read(file, finder->arena, part.start, size)
                               : NULL;
    if (!bytes)
        return false;
    part.code = survey_code(finder->arena, bytes, size, part.start, jump->target - part.start);
    if (!is_sure && !jumps_back(finder, &part.code))
        return false;
    finder->parts[finder->part_count++] = part;
    return true;
}

static enum operand_register saved_register(int8_t number)
{
    static const enum operand_register by_number[] = {
        OPERAND_RAX, OPERAND_RCX, OPERAND_RDX, OPERAND_RBX, OPERAND_RSP, OPERAND_RBP,
        OPERAND_RSI, OPERAND_RDI, OPERAND_R8,  OPERAND_R9,  OPERAND_R10, OPERAND_R11,
        OPERAND_R12, OPERAND_R13, OPERAND_R14, OPERAND_R15,
    };
    return number == SURVEY_NO_REGISTER ? OPERAND_NO_REGISTER : by_number[number];
}

static void add_exit(struct finder *finder, const struct surveyed *one, enum row_guard guard)
{
    struct exit_site site = { *one, guard, operand_of_size(sizeof(uint64_t), false) };
    if (guard == ROW_IF_OUTSIDE) {
        site.target.displacement = one->operand.displacement;
        site.target.base = saved_register(one->operand.base);
        site.target.index = saved_register(one->operand.index);
        site.target.scale = MAX(one->operand.scale, 1);
        site.target.is_memory = one->operand.is_memory;
    }
    finder->exits.is_plain_leaf &= one->flow == FLOW_RETURN;
    VEC_PUSH(finder->arena, &finder->exits.sites, site);
}

static void consider_direct_jump(struct finder *finder, const struct surveyed *jump)
{
    /* A jump to its own start fires the entry probe again, except past Go's stack check. */
    bool starts_over =
        jump->target == finder->function->address && finder->function->convention == CONVENTION_C;
    if (!starts_over && (is_inside(finder, jump->target) || take_cold_part(finder, jump)))
        return;
    if (jump->flow == FLOW_JUMP)
        add_exit(finder, jump, ROW_ALWAYS);
    else if (jump->condition != SURVEY_NO_CONDITION)
        add_exit(finder, jump, ROW_IF_TAKEN);
}

static void consider(struct finder *finder, const struct surveyed *one)
{
    if (one->flow == FLOW_RETURN)
        add_exit(finder, one, ROW_ALWAYS);
    else if (is_direct_jump(one))
        consider_direct_jump(finder, one);
    else if (one->flow == FLOW_INDIRECT_JUMP && !one->is_switch && !has_frame_at(finder, one))
        add_exit(finder, one, one->operand.is_relative ? ROW_ALWAYS : ROW_IF_OUTSIDE);

    if (one->flow == FLOW_CALL || one->flow == FLOW_INDIRECT_JUMP || one->enters_kernel ||
        one->may_see_return_address ||
        (one->flow == FLOW_RETURN &&
         eh_frame_stack_top(finder->function->file, one->address) != STACK_TOP_IS_RETURN_ADDRESS))
        finder->exits.is_plain_leaf = false;
}

/* Assembly may run on into the next function. A call at the end is one that does not return. */
static const struct surveyed *falling_out(const struct finder *finder)
{
    const struct surveyed_function *function = finder->function;
    const struct surveyed *last = &function->code.items[function->code.count - 1];
    if (last->address + last->length != function->address + function->size)
        return NULL;
    while (last > function->code.items && last->is_filler)
        last--;
    bool goes_on = last->flow == FLOW_ONWARD || last->flow == FLOW_BRANCH;
    bool stays = last->flow == FLOW_BRANCH && is_inside(finder, last->target);
    return goes_on && !stays && !last->enters_kernel && !has_frame_at(finder, last) ? last : NULL;
}

struct function_exits function_exits(struct arena *arena, const struct surveyed_function *function)
{
    struct finder finder = {
        arena,
        function,
        { { function->address, function->address + function->size, function->code } },
        1,
        { .is_plain_leaf = function->convention == CONVENTION_C },
    };
    const struct surveyed *last = function->code.count ? falling_out(&finder) : NULL;
    for (size_t i = 0; i < finder.part_count; i++) {
        VEC_EACH (one, &finder.parts[i].code) {
            if (one == last)
                add_exit(&finder, one, ROW_ALWAYS);
            else
                consider(&finder, one);
        }
    }
    return finder.exits;
}
