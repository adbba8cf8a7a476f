#include "consumer/parts.h"

bool part_of(const struct value *whole, const struct type *type, uint64_t offset,
             struct value *part)
{
    if (offset > whole->size || type->size > whole->size - offset ||
        !value_from_bytes(part, type, whole->bytes + offset, type->size))
        return false;
    part->is_traced = whole->is_traced;
    return true;
}

struct value bit_field_of(const struct value *whole, const struct member *member)
{
    uint64_t bits = 0;
    for (uint32_t i = 0; i < MIN(member->width_bits, 64); i++) {
        uint64_t at = member->offset_bits + i;
        if (at / 8 < whole->size)
            bits |= (uint64_t)(whole->bytes[at / 8] >> at % 8 & 1) << i;
    }
    return (struct value){ .type = member->type,
                           .word = extend_bits(bits, member->width_bits, member->type->is_signed) };
}

bool is_character(const struct type *type)
{
    return type_is_char(type) && type->name && strstr(type->name, "char");
}
