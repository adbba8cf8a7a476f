/*
 * Builds the island. No instruction's size depends on where the island is, so a pass that writes
 * nothing measures it. Each trampoline is followed by the 64-bit constants that it reads.
 */
#include <assert.h>
#include <string.h>

#include "inject/patch_plan.h"
#include "x86/survey_decode.h"

#define TRAMPOLINE_ALIGNMENT 16
#define INT3 0xcc
#define JUMP 0xe9
#define SHORT_JUMP 0xeb
#define MODRM_REGISTER 0x38
#define MODRM_JUMP 0x20 /* where an indirect call has 0x10 */

#define PUT(builder, ...) \
    put(builder, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

struct constant {
    size_t used_at; /* the offset of the displacement that leads to it */
    uint64_t value;
};

struct builder {
    struct arena *arena;
    uint64_t bias, address, entry;
    struct island island; /* without bytes while it is measured */
    VEC(struct constant) constants;
};

static uint64_t here(const struct builder *builder)
{
    return builder->address + builder->island.size;
}

static void put(struct builder *builder, const void *bytes, size_t size)
{
    if (builder->island.bytes)
        memcpy(builder->island.bytes + builder->island.size, bytes, size);
    builder->island.size += size;
}

static bool is_within_reach(uint64_t distance)
{
    return (int64_t)distance == (int32_t)distance;
}

static void write_distance(uint8_t *place, uint64_t distance)
{
    assert(is_within_reach(distance));
    memcpy(place, &distance, sizeof(int32_t));
}

static void set_distance(struct builder *builder, size_t offset, uint64_t distance)
{
    if (builder->island.bytes)
        write_distance(builder->island.bytes + offset, distance);
}

/* The last four bytes of an instruction. */
static void put_distance_to(struct builder *builder, uint64_t target)
{
    PUT(builder, 0, 0, 0, 0);
    set_distance(builder, builder->island.size - sizeof(int32_t), target - here(builder));
}

static void put_distance_to_constant(struct builder *builder, uint64_t value)
{
    VEC_PUSH(builder->arena, &builder->constants, (struct constant){ builder->island.size, value });
    PUT(builder, 0, 0, 0, 0);
}

static void align(struct builder *builder, size_t alignment)
{
    while (builder->island.size % alignment)
        PUT(builder, INT3);
}

static void put_constants(struct builder *builder)
{
    align(builder, sizeof(uint64_t));
    VEC_EACH (constant, &builder->constants) {
        set_distance(builder, constant->used_at,
                     builder->island.size - constant->used_at - sizeof(int32_t));
        put(builder, &constant->value, sizeof(constant->value));
    }
    builder->constants.count = 0;
}

/* These two take an address of the file. */
static void put_jump(struct builder *builder, uint64_t target)
{
    PUT(builder, JUMP);
    put_distance_to(builder, target + builder->bias);
}

static void put_push(struct builder *builder, uint64_t address)
{
    PUT(builder, 0xff, 0x35); /* push qword [rip + ...] */
    put_distance_to_constant(builder, address + builder->bias);
}

static void put_call_of_entry(struct builder *builder)
{
    enum {
        SIZE = 6
    };
    if (is_within_reach(builder->entry - here(builder) - SIZE)) {
        PUT(builder, 0x67, 0xe8); /* call, with a prefix that only makes it as long as the other */
        put_distance_to(builder, builder->entry);
    } else {
        PUT(builder, 0xff, 0x15); /* call [rip + ...], by way of the island's first word */
        put_distance_to(builder, builder->address);
    }
}

static void put_hook(struct builder *builder, const struct hook *hook)
{
    bool is_conditional = hook->condition != HOOK_ALWAYS;
    if (is_conditional)
        PUT(builder, (uint8_t)(0x70 | (hook->condition ^ 1)), 0); /* skip it unless that holds */
    size_t start = builder->island.size;
    PUT(builder, 0x48, 0x8d, 0x64, 0x24, 0x80); /* lea rsp, [rsp - 128] */
    put_push(builder, hook->address);
    PUT(builder, 0x68); /* push */
    put(builder, &hook->cookie, sizeof(hook->cookie));
    put_call_of_entry(builder);
    PUT(builder, 0x48, 0x8d, 0xa4, 0x24, 0x90, 0, 0, 0); /* lea rsp, [rsp + 144] */
    if (is_conditional && builder->island.bytes)
        builder->island.bytes[start - 1] = (uint8_t)(builder->island.size - start);
}

static void put_copy(struct builder *builder, const struct surveyed *one, const uint8_t *bytes)
{
    size_t start = builder->island.size;
    put(builder, bytes, one->length);
    if (one->relative_at)
        set_distance(builder, start + one->relative_at,
                     one->relative_to + builder->bias - here(builder));
}

/* The callee sees the return address that it would have seen, so unwinding works. */
static void put_call(struct builder *builder, const struct surveyed *one, const uint8_t *bytes)
{
    put_push(builder, one->address + one->length);
    if (!one->modrm_at) {
        put_jump(builder, one->target);
        return;
    }
    uint8_t jump[LONGEST_PATCH];
    memcpy(jump, bytes, one->length);
    jump[one->modrm_at] = (jump[one->modrm_at] & (uint8_t)~MODRM_REGISTER) | MODRM_JUMP;
    put_copy(builder, one, jump);
}

static void put_branch(struct builder *builder, const struct surveyed *one, const uint8_t *bytes)
{
    if (one->condition != SURVEY_NO_CONDITION) {
        PUT(builder, 0x0f, (uint8_t)(0x80 | one->condition));
        put_distance_to(builder, one->target + builder->bias);
        return;
    }
    /* jrcxz and loop have no long form. */
    put(builder, bytes, one->length - 1U);
    PUT(builder, SHORT_JUMP_SIZE, SHORT_JUMP, JUMP_SIZE);
    put_jump(builder, one->target);
}

static void put_moved(struct builder *builder, const struct surveyed *one, const uint8_t *bytes)
{
    if (one->flow == FLOW_CALL)
        put_call(builder, one, bytes);
    else if (one->flow == FLOW_BRANCH)
        put_branch(builder, one, bytes);
    else if (one->flow == FLOW_JUMP)
        put_jump(builder, one->target);
    else if (!one->is_filler)
        put_copy(builder, one, bytes);
}

static void relocate(struct builder *builder, uint64_t from, uint64_t to)
{
    if (builder->island.bytes)
        VEC_PUSH(builder->arena, &builder->island.relocations,
                 (struct relocation){ from + builder->bias, to });
}

static void put_trampoline(struct builder *builder, const struct planned_patch *patch)
{
    size_t fired = 0;
    struct surveyed one = { 0 };
    for (size_t offset = 0; offset < patch->moved; offset += one.length) {
        uint64_t address = patch->address + offset;
        bool is_decoded =
            survey_decode(patch->original + offset, patch->moved - offset, address, &one);
        assert(is_decoded);
        if (offset)
            relocate(builder, address, here(builder));
        for (; fired < patch->hook_count && patch->hooks[fired].site == address; fired++)
            put_hook(builder, patch->hooks[fired].hook);
        put_moved(builder, &one, patch->original + offset);
    }
    assert(fired == patch->hook_count);
    if (one.flow == FLOW_ONWARD || one.flow == FLOW_BRANCH)
        put_jump(builder, patch->address + patch->moved);
    put_constants(builder);
}

static struct patch *add_patch(struct builder *builder, uint64_t address, const uint8_t *original,
                               uint8_t length)
{
    struct patch patch = { address + builder->bias, length };
    memcpy(patch.original, original, length);
    memcpy(patch.bytes, original, length);
    VEC_PUSH(builder->arena, &builder->island.patches, patch);
    return &builder->island.patches.items[builder->island.patches.count - 1];
}

static void write_jump(struct patch *patch, uint64_t target)
{
    patch->bytes[0] = JUMP;
    write_distance(patch->bytes + 1, target - patch->address - JUMP_SIZE);
}

static void divert(struct builder *builder, const struct planned_patch *planned, uint64_t target)
{
    if (planned->diversion == BY_RELAY) {
        write_jump(add_patch(builder, planned->relay, planned->under_relay, JUMP_SIZE), target);
        relocate(builder, planned->relay, target);
    }
    struct patch *patch = add_patch(builder, planned->address, planned->original, planned->length);
    switch (planned->diversion) {
    case BY_JUMP:
        write_jump(patch, target);
        break;
    case BY_RELAY:
        patch->bytes[0] = SHORT_JUMP;
        patch->bytes[1] = (uint8_t)(planned->relay - planned->address - SHORT_JUMP_SIZE);
        break;
    case BY_BREAKPOINT:
        patch->length = 1;
        patch->bytes[0] = INT3;
        patch->breakpoint_target = target;
        break;
    }
}

static void put_island(struct builder *builder, const struct patch_plan *plan)
{
    put(builder, &builder->entry, sizeof(builder->entry));
    VEC_EACH (patch, &plan->patches) {
        align(builder, TRAMPOLINE_ALIGNMENT);
        if (builder->island.bytes)
            divert(builder, patch, here(builder));
        put_trampoline(builder, patch);
    }
}

size_t island_size(const struct patch_plan *plan)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct builder builder = { &arena };
    put_island(&builder, plan);
    return builder.island.size;
}

static int by_origin(const void *left, const void *right)
{
    const struct relocation *a = left, *b = right;
    return (a->from > b->from) - (a->from < b->from);
}

struct island build_island(struct arena *arena, const struct patch_plan *plan, uint64_t bias,
                           uint64_t address, uint64_t entry)
{
    struct builder builder = { arena, bias, address, entry,
                               .island.bytes = arena_alloc(arena, island_size(plan)) };
    put_island(&builder, plan);
    if (builder.island.relocations.count)
        qsort(builder.island.relocations.items, builder.island.relocations.count,
              sizeof(struct relocation), by_origin);
    return builder.island;
}
