/* Holds the types that came from a file to what the checker and the consumer rely on. */
#pragma once

#include <assert.h>

#include "dlang/probe.h"
#include "types/construct.h"

/* Follows members as far as they go, which must not be for ever, and pointers `hops` times. */
static void walk_type(const struct type *type, unsigned hops)
{
    AUTO_ARENA struct arena arena = { 0 };
    assert(type_spell(&arena, type) && type->size <= TYPE_MAX_SIZE && type->alignment);
    assert(!type_is_scalar(type) || type_size_fits_register(type->size));
    if (type->kind == TYPE_POINTER) {
        assert(type->is_user);
        if (hops)
            walk_type(type->target, hops - 1);
    } else if (type->kind == TYPE_ARRAY) {
        assert(type_is_complete(type->target) && type->size == type->count * type->target->size);
        walk_type(type->target, hops);
    }
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count; i++) {
        const struct member *member = &members.items[i];
        uint64_t width = member->width_bits ? member->width_bits : member->type->size * 8;
        assert(member->name && member->offset_bits + width <= type->size * 8);
        walk_type(member->type, i < 4 ? hops : 0);
    }
}

static void walk_signature(const struct probe_signature *signature)
{
    assert(signature->count <= PROBE_MAX_ARGUMENTS);
    for (size_t i = 0; i < signature->count; i++) {
        const struct probe_argument *argument = &signature->arguments[i];
        assert(argument->source < PROBE_MAX_ARGUMENTS);
        assert(argument->native || argument->native_name);
        if (argument->native)
            walk_type(argument->native, 2);
    }
}
