#include "x86/survey.h"

#include <string.h>

#include "x86/survey_decode.h"

enum byte_use {
    BYTE_UNKNOWN,
    BYTE_STARTS,
    BYTE_CONTINUES,
};

struct surveyor {
    struct arena *arena;
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    uint8_t *uses; /* enum byte_use */
    VEC(size_t) pending;
    struct survey found;
    bool may_hide_code; /* it has a switch, or a call that may throw */
};

static bool decode_at(const struct surveyor *s, size_t offset, size_t end, struct surveyed *result)
{
    return survey_decode(s->bytes + offset, end - offset, s->address + offset, result);
}

static bool is_unknown(const struct surveyor *s, size_t offset, size_t length)
{
    for (size_t i = offset; i < offset + length; i++)
        if (s->uses[i] != BYTE_UNKNOWN)
            return false;
    return true;
}

static void keep(struct surveyor *s, const struct surveyed *instruction)
{
    size_t offset = instruction->address - s->address;
    memset(s->uses + offset, BYTE_CONTINUES, instruction->length);
    s->uses[offset] = BYTE_STARTS;
    s->may_hide_code |= instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_JUMP;
    VEC_PUSH(s->arena, &s->found, *instruction);
}

static void follow(struct surveyor *s, size_t offset)
{
    struct surveyed instruction;
    for (; offset < s->size && s->uses[offset] == BYTE_UNKNOWN; offset += instruction.length) {
        if (!decode_at(s, offset, s->size, &instruction) ||
            !is_unknown(s, offset, instruction.length))
            return;
        keep(s, &instruction);
        bool jumps = instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP;
        if (jumps && instruction.target - s->address < s->size)
            VEC_PUSH(s->arena, &s->pending, (size_t)(instruction.target - s->address));
        if (!flow_goes_on(instruction.flow))
            return;
    }
}

static void sweep_gap(struct surveyor *s, size_t start, size_t end)
{
    struct surveyed instruction;
    for (int is_proven = 0; is_proven <= 1; is_proven++) {
        for (size_t offset = start; offset < end; offset += instruction.length) {
            if (!decode_at(s, offset, end, &instruction))
                return;
            if (is_proven)
                keep(s, &instruction);
        }
    }
}

static void sweep_gaps(struct surveyor *s)
{
    for (size_t start = 0; start < s->size; start++) {
        size_t end = start;
        while (end < s->size && s->uses[end] == BYTE_UNKNOWN)
            end++;
        sweep_gap(s, start, end);
        start = end;
    }
}

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const struct surveyed *)left)->address;
    uint64_t b = ((const struct surveyed *)right)->address;
    return (a > b) - (a < b);
}

/* Position-independent code adds an entry of its table to the table's address, and jumps there. */
static void mark_switches(struct survey *survey)
{
    for (size_t i = 1; i < survey->count; i++) {
        struct surveyed *jump = &survey->items[i];
        const struct surveyed *before = jump - 1;
        if (jump->flow == FLOW_INDIRECT_JUMP && !jump->operand.is_memory &&
            before->adds_registers && before->operand.base == jump->operand.base)
            jump->is_switch = true;
    }
}

struct survey survey_code(struct arena *arena, const uint8_t *bytes, size_t size, uint64_t address,
                          size_t entry)
{
    struct surveyor s = { arena, bytes, size, address, NEW_ARRAY(arena, uint8_t, size) };
    VEC_PUSH(arena, &s.pending, entry);
    while (s.pending.count)
        follow(&s, s.pending.items[--s.pending.count]);
    if (!s.found.count)
        return s.found;
    if (s.may_hide_code || entry)
        sweep_gaps(&s);
    qsort(s.found.items, s.found.count, sizeof(s.found.items[0]), by_address);
    mark_switches(&s.found);
    return s.found;
}

const struct surveyed *survey_find(const struct survey *survey, uint64_t address)
{
    struct surveyed key = { .address = address };
    return survey->count ? bsearch(&key, survey->items, survey->count, sizeof(key), by_address)
                         : NULL;
}
