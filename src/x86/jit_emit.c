#include "x86/jit_emit.h"

#include <string.h>

void jit_number(struct jit_emitter *out, int64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        VEC_PUSH(out->arena, &out->bytes, (uint8_t)((uint64_t)value >> 8 * i));
}

static void emit_opcode(struct jit_emitter *out, unsigned opcode, unsigned reg, unsigned other)
{
    unsigned rex = (opcode & WITH_64_BITS ? 8 : 0) | (reg >> 3) << 2 | other >> 3;
    if (opcode & WITH_LOCK)
        jit_number(out, 0xf0, 1);
    if (opcode & WITH_16_BITS)
        jit_number(out, 0x66, 1);
    /* Without the prefix, sil would be read as dh. */
    if (rex || opcode & WITH_BYTE_REGISTER)
        jit_number(out, 0x40 | rex, 1);
    if (opcode & 0xff00)
        jit_number(out, 0x0f, 1);
    jit_number(out, opcode, 1);
}

void jit_compact(struct jit_emitter *out, unsigned opcode, unsigned reg)
{
    emit_opcode(out, opcode | (reg & 7), 0, reg);
}

void jit_direct(struct jit_emitter *out, unsigned opcode, unsigned reg, unsigned other)
{
    emit_opcode(out, opcode, reg, other);
    jit_number(out, 0xc0 | (reg & 7) << 3 | (other & 7), 1);
}

void jit_indirect(struct jit_emitter *out, unsigned opcode, unsigned reg, unsigned base,
                  int32_t offset)
{
    static const unsigned offset_sizes[] = { 0, 1, 4 };
    unsigned mode = fits_byte(offset) ? 1 : 2;
    if (!offset && (base & 7) != RBP)
        mode = 0;
    emit_opcode(out, opcode, reg, base);
    jit_number(out, mode << 6 | (reg & 7) << 3 | (base & 7), 1);
    if ((base & 7) == RSP)
        jit_number(out, 0x24, 1); /* no index */
    jit_number(out, offset, offset_sizes[mode]);
}

size_t jit_new_label(struct jit_emitter *out)
{
    VEC_PUSH(out->arena, &out->labels, (struct jit_place){ 0 });
    return out->labels.count - 1;
}

void jit_label(struct jit_emitter *out, size_t label)
{
    out->labels.items[label] =
        (struct jit_place){ (uint32_t)out->bytes.count, (uint32_t)out->links.count };
}

static void add_link(struct jit_emitter *out, size_t label, struct jit_link link)
{
    link.position = (uint32_t)out->bytes.count;
    link.label = (uint32_t)label;
    VEC_PUSH(out->arena, &out->links, link);
}

void jit_jump(struct jit_emitter *out, enum x86_condition condition, size_t label)
{
    add_link(out, label,
             (struct jit_link){ .condition = condition, .is_jump = true, .is_short = true });
}

void jit_call(struct jit_emitter *out, size_t label)
{
    jit_number(out, 0xe8, 1);
    add_link(out, label, (struct jit_link){ 0 });
}

void jit_address_of(struct jit_emitter *out, unsigned reg, size_t label)
{
    emit_opcode(out, WITH_64_BITS | 0x8d, reg, 0);
    jit_number(out, (reg & 7) << 3 | 5, 1); /* relative to rip */
    add_link(out, label, (struct jit_link){ 0 });
}

static uint32_t link_size(const struct jit_link *link)
{
    if (!link->is_jump)
        return 4;
    if (link->is_short)
        return 2;
    return link->condition == ALWAYS ? 5 : 6;
}

/* before[i] is the size of all links before link i. */
static int32_t link_distance(const struct jit_emitter *out, const uint32_t *before, size_t index)
{
    const struct jit_link *link = &out->links.items[index];
    struct jit_place target = out->labels.items[link->label];
    return (int32_t)(target.bytes + before[target.links] - link->position - before[index + 1]);
}

/* Jumps start short and only grow, so this settles. */
static bool lengthen_jumps(struct jit_emitter *out, uint32_t *before)
{
    for (size_t i = 0; i < out->links.count; i++)
        before[i + 1] = before[i] + link_size(&out->links.items[i]);
    bool has_grown = false;
    for (size_t i = 0; i < out->links.count; i++) {
        if (out->links.items[i].is_short && !fits_byte(link_distance(out, before, i))) {
            out->links.items[i].is_short = false;
            has_grown = true;
        }
    }
    return has_grown;
}

static void write_link(uint8_t *to, const struct jit_link *link, int32_t distance)
{
    if (link->is_short) {
        *to++ = link->condition == ALWAYS ? 0xeb : (uint8_t)(0x70 | link->condition);
    } else if (link->is_jump && link->condition == ALWAYS) {
        *to++ = 0xe9;
    } else if (link->is_jump) {
        *to++ = 0x0f;
        *to++ = (uint8_t)(0x80 | link->condition);
    }
    memcpy(to, &distance, link->is_short ? 1 : sizeof(distance));
}

struct jit_code jit_finish(struct jit_emitter *out, struct arena *result_arena)
{
    uint32_t *before = NEW_ARRAY(out->arena, uint32_t, out->links.count + 1);
    while (lengthen_jumps(out, before))
        continue;
    size_t size = out->bytes.count + before[out->links.count];
    uint8_t *bytes = arena_alloc(result_arena, size);
    size_t copied = 0;
    for (size_t i = 0; i <= out->links.count; i++) {
        size_t end = i < out->links.count ? out->links.items[i].position : out->bytes.count;
        if (end > copied)
            memcpy(bytes + copied + before[i], out->bytes.items + copied, end - copied);
        if (i < out->links.count)
            write_link(bytes + end + before[i], &out->links.items[i],
                       link_distance(out, before, i));
        copied = end;
    }
    return (struct jit_code){ bytes, size };
}
