/*
 * A jump to a pointer lands where the image saw one point. That leaves jumps to sums. Compilers add
 * an entry of a table either to the table's own address or to a label's, so every table that the
 * function names is tried with every such base. Any other sum is beyond us.
 */
#include "inject/indirect_jumps.h"

#define LONGEST_DISPATCH 16 /* instructions from the load of an entry to the sum */
#define MOST_LABELS 64

/* The instruction that computed where the jump goes, or NULL if it goes to a plain pointer. */
static const struct surveyed *sum_behind(const struct survey *code, const struct surveyed *jump)
{
    int8_t holder = jump->operand.base;
    if (jump->operand.is_memory)
        return NULL;
    for (const struct surveyed *one = jump; one > code->items && holder != SURVEY_NO_REGISTER;) {
        one--;
        if (!(one->written_registers >> holder & 1))
            continue;
        if (!one->copies_register)
            return one->computes_sum ? one : NULL;
        holder = one->operand.base;
    }
    return NULL;
}

static bool follows_table_load(const struct survey *code, const struct surveyed *sum)
{
    for (ptrdiff_t back = 1; back <= MIN(sum - code->items, LONGEST_DISPATCH); back++)
        if (sum[-back].loads_table_entry)
            return true;
    return false;
}

/* Its length is not known, so this goes on while the entries make sense. */
static bool mark_table(struct terrain *terrain, const struct survey *code, uint64_t table,
                       uint64_t base)
{
    bool is_ours = false;
    for (struct reader entries = image_at(&terrain->image, table);;) {
        uint64_t target = base + (uint64_t)(int32_t)read_le(&entries, sizeof(int32_t));
        bool is_inside =
            target >= code->items[0].address && target <= code->items[code->count - 1].address;
        if (entries.truncated || !image_is_code(&terrain->image, target) ||
            (is_inside && terrain_has(terrain, target, MARK_CONTINUES)))
            return is_ours;
        /* Elsewhere, the image has those that are counted from the table. */
        if (is_inside || base != table)
            terrain_mark(terrain, target, 1, MARK_MAY_LAND);
        is_ours |= is_inside;
    }
}

/* The address that it loads or indexes, or 0. */
static uint64_t address_named(const struct surveyed *one)
{
    if (one->loads_table_entry && one->operand.base == SURVEY_NO_REGISTER)
        return (uint64_t)one->operand.displacement;
    return one->flow == FLOW_ONWARD ? one->target : 0;
}

static bool mark_tables(struct terrain *terrain, const struct survey *code)
{
    uint64_t labels[MOST_LABELS];
    size_t label_count = 0;
    VEC_EACH (one, code) {
        uint64_t label = address_named(one);
        bool is_new = label > code->items[0].address && survey_find(code, label);
        for (size_t i = 0; i < label_count; i++)
            is_new = is_new && labels[i] != label;
        if (is_new && label_count == MOST_LABELS)
            return false;
        if (is_new)
            labels[label_count++] = label;
    }
    bool has_table = false;
    VEC_EACH (one, code) {
        uint64_t table = address_named(one);
        if (!table || table % sizeof(int32_t))
            continue;
        has_table |= mark_table(terrain, code, table, table);
        for (size_t i = 0; i < label_count; i++)
            has_table |= mark_table(terrain, code, table, labels[i]);
    }
    return has_table;
}

bool mark_indirect_jumps(struct terrain *terrain, const struct survey *code)
{
    bool has_jump = false, needs_table = false;
    VEC_EACH (one, code) {
        if (one->flow != FLOW_INDIRECT_JUMP)
            continue;
        const struct surveyed *sum = sum_behind(code, one);
        if (sum && !follows_table_load(code, sum))
            return false;
        has_jump = true;
        needs_table |= sum != NULL;
    }
    return !has_jump || mark_tables(terrain, code) || !needs_table;
}
