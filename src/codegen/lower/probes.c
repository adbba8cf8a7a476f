/* Which probe fired, where several share an event: tables of constants, indexed by the selector. */
#include <string.h>

#include "codegen/lower/lower.h"

#define ID_TABLE PROBE_PART_COUNT

/* Each table has one more entry than there are selectors, for those out of range. */
static struct ir_value look_up(struct lower *l, uint64_t table, uint32_t entry_size)
{
    struct ir_value selector = ir_get(l->ir, IR_SELECTOR, 0);
    selector = ir_immediate(l->ir, IR_CLAMP, selector, l->selector_count);
    return load_constant(l, table, ir_immediate(l->ir, IR_MULTIPLY, selector, entry_size),
                         entry_size);
}

static uint32_t property_of(struct lower *l, const struct probe *probe, unsigned which)
{
    if (which == ID_TABLE)
        return probe->id;
    struct value text = literal_text(l, probe->parts[which]);
    return (uint32_t)storage_constant(&l->unit->storage, text.literal, text.bound);
}

static struct ir_value probe_property(struct lower *l, unsigned which)
{
    if (!l->probe_tables[which]) {
        size_t count = l->selector_count + 1;
        AUTO_FREE uint32_t *entries = must_calloc(count, sizeof(uint32_t));
        VEC_EACH (one, &l->enabling->probes)
            entries[one->selector] = property_of(l, one->probe, which);
        l->probe_tables[which] =
            storage_constant(&l->unit->storage, entries, count * sizeof(uint32_t));
    }
    return look_up(l, l->probe_tables[which], sizeof(uint32_t));
}

struct ir_value lower_probe_id(struct lower *l)
{
    if (l->row.kind)
        return lower_row_id(l);
    if (l->enabling->probes.count == 1)
        return ir_constant(l->enabling->probes.items[0].probe->id);
    return probe_property(l, ID_TABLE);
}

struct location locate_probe_part(struct lower *l, enum probe_part part)
{
    if (l->row.kind)
        return locate_row_part(l, part);
    struct ir_value offset = probe_property(l, part);
    offset = ir_binary(l->ir, IR_CLAMP, offset, setting(l, SETTING_constants_end));
    return (struct location){ SPACE_OWN, ir_binary(l->ir, IR_ADD, in_state(l, 0).base, offset), 0 };
}

struct value lower_probe_part(struct lower *l, enum probe_part part)
{
    if (l->row.kind)
        return lower_row_part(l, part);
    const char *first = l->enabling->probes.items[0].probe->parts[part];
    bool all_agree = true;
    size_t longest = 0;
    VEC_EACH (one, &l->enabling->probes) {
        all_agree = all_agree && strcmp(one->probe->parts[part], first) == 0;
        longest = MAX(longest, strlen(one->probe->parts[part]));
    }
    if (all_agree)
        return literal_text(l, first);
    uint32_t bound = (uint32_t)MIN(longest + 1, l->unit->options->strsize);
    return (struct value){ .is_probe_part = true, .part = part, .bound = bound };
}

static size_t mark_enabled(const struct enabling *enabling, uint8_t *is_enabled)
{
    size_t added = 0;
    VEC_EACH (one, &enabling->probes) {
        added += !is_enabled[one->selector];
        is_enabled[one->selector] = true;
    }
    return added;
}

void lower_probe_guard(struct lower *l, const struct enabling *enabling, ir_label skip)
{
    if (l->row.kind) {
        lower_row_guard(l, enabling, skip);
        return;
    }
    if (l->firing->event.selector.kind == SOURCE_ZERO ||
        (enabling && enabling->probes.count == l->probe_count))
        return;
    size_t size = l->selector_count + 1;
    AUTO_FREE uint8_t *is_enabled = must_calloc(size, 1);
    if (enabling) {
        mark_enabled(enabling, is_enabled);
    } else {
        VEC_EACH (each, &l->firing->enablings)
            l->probe_count += mark_enabled(each, is_enabled);
        enabling = l->probe_count == 1 ? l->firing->enablings.items : NULL;
    }
    if (enabling && enabling->probes.count == 1)
        ir_branch(l->ir, ir_get(l->ir, IR_SELECTOR, 0), IR_NOT_EQUAL,
                  ir_constant(enabling->probes.items[0].selector), skip);
    else
        ir_jump_if_zero(l->ir, look_up(l, storage_constant(&l->unit->storage, is_enabled, size), 1),
                        skip);
}
