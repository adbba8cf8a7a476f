#include "types/construct.h"

#include "types/body.h"

#define BASIC(kind_, name_, bytes, signed_)                                      \
    {                                                                            \
        .kind = (kind_), .name = (name_), .size = (bytes), .alignment = (bytes), \
        .is_signed = (signed_)                                                   \
    }
#define SIGNED(name, bytes) BASIC(TYPE_INTEGER, name, bytes, true)
#define UNSIGNED(name, bytes) BASIC(TYPE_INTEGER, name, bytes, false)
#define POINTER_TO(target_)                                                  \
    {                                                                        \
        .kind = TYPE_POINTER, .size = 8, .alignment = 8, .target = (target_) \
    }

const struct type type_void = { .kind = TYPE_VOID, .name = "void", .alignment = 1 };
const struct type type_bool = UNSIGNED("_Bool", 1);
const struct type type_char = SIGNED("char", 1);
const struct type type_signed_char = SIGNED("signed char", 1);
const struct type type_unsigned_char = UNSIGNED("unsigned char", 1);
const struct type type_short = SIGNED("short", 2);
const struct type type_unsigned_short = UNSIGNED("unsigned short", 2);
const struct type type_int = SIGNED("int", 4);
const struct type type_unsigned_int = UNSIGNED("unsigned int", 4);
const struct type type_long = SIGNED("long", 8);
const struct type type_unsigned_long = UNSIGNED("unsigned long", 8);
const struct type type_long_long = SIGNED("long long", 8);
const struct type type_unsigned_long_long = UNSIGNED("unsigned long long", 8);
const struct type type_float = BASIC(TYPE_FLOAT, "float", 4, false);
const struct type type_double = BASIC(TYPE_FLOAT, "double", 8, false);
const struct type type_long_double = BASIC(TYPE_FLOAT, "long double", 16, false);
const struct type type_int8 = SIGNED("int8_t", 1);
const struct type type_int16 = SIGNED("int16_t", 2);
const struct type type_int32 = SIGNED("int32_t", 4);
const struct type type_int64 = SIGNED("int64_t", 8);
const struct type type_uint8 = UNSIGNED("uint8_t", 1);
const struct type type_uint16 = UNSIGNED("uint16_t", 2);
const struct type type_uint32 = UNSIGNED("uint32_t", 4);
const struct type type_uint64 = UNSIGNED("uint64_t", 8);
const struct type type_uintptr = UNSIGNED("uintptr_t", 8);
const struct type type_size = UNSIGNED("size_t", 8);
const struct type type_pid = SIGNED("pid_t", 4);
const struct type type_id = SIGNED("id_t", 4);
const struct type type_uid = UNSIGNED("uid_t", 4);
const struct type type_gid = UNSIGNED("gid_t", 4);
const struct type type_uint = UNSIGNED("uint_t", 4);
const struct type type_void_pointer = POINTER_TO(&type_void);
const struct type type_char_pointer = POINTER_TO(&type_char);

const struct type *const predefined_typedefs[] = {
    &type_int8,   &type_int16,  &type_int32,   &type_int64, &type_uint8, &type_uint16,
    &type_uint32, &type_uint64, &type_uintptr, &type_size,  &type_pid,   &type_id,
    &type_uid,    &type_gid,    &type_uint,    NULL,
};

const struct type *type_integer(uint64_t size, bool is_signed)
{
    static const struct type *const by_size[][2] = {
        { &type_unsigned_char, &type_signed_char },
        { &type_unsigned_short, &type_short },
        { &type_unsigned_int, &type_int },
        { &type_unsigned_long, &type_long },
    };
    return by_size[__builtin_ctzll(size)][is_signed];
}

const struct type *type_float_of_size(uint64_t size)
{
    return size == 4    ? &type_float
           : size == 8  ? &type_double
           : size == 16 ? &type_long_double
                        : NULL;
}

struct type *type_pointer_to(struct arena *arena, const struct type *target)
{
    struct type pointer = POINTER_TO(target);
    return arena_copy(arena, &pointer, sizeof(pointer));
}

struct type *type_pointer_in_process(struct arena *arena, const struct type *target)
{
    struct type *pointer = type_pointer_to(arena, target);
    pointer->is_user = true;
    return pointer;
}

struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count)
{
    struct type array = {
        .kind = TYPE_ARRAY, .alignment = element->alignment, .target = element, .count = count
    };
    if (__builtin_mul_overflow(element->size, count, &array.size) || array.size > TYPE_MAX_SIZE)
        return NULL;
    return arena_copy(arena, &array, sizeof(array));
}

struct type *type_function(struct arena *arena, const struct type *result,
                           struct member_list parameters)
{
    struct type *function = type_declare(arena, TYPE_FUNCTION, NULL);
    function->target = result;
    function->body->members = parameters;
    return function;
}

struct type *type_alias(struct arena *arena, const char *name, const struct type *target)
{
    struct type *alias = arena_copy(arena, target, sizeof(*target));
    alias->name = name;
    /* A body from BTF is never defined later, and may outlive this arena. */
    if (alias->body && !alias->body->is_complete && !alias->body->origin)
        VEC_PUSH(arena, &alias->body->aliases, alias);
    return alias;
}

struct type *type_declare(struct arena *arena, enum type_kind kind, const char *name)
{
    struct type *type = NEW(arena, struct type);
    *type = (struct type){
        .kind = kind, .name = name, .alignment = 1, .body = NEW(arena, struct type_body)
    };
    type->body->tag = name;
    return type;
}

void type_finish(struct type *type)
{
    type->body->is_complete = true;
    VEC_EACH (alias, &type->body->aliases) {
        const char *name = (*alias)->name;
        **alias = *type;
        (*alias)->name = name;
    }
}

/* BTF does not record alignment, so a kernel structure's own field is only an upper bound. */
static uint32_t exact_alignment(const struct type *type, unsigned depth)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    if (!type_is_record(type) || !type->body->origin || depth > 8)
        return MAX(type->alignment, 1);
    uint32_t alignment = 1;
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count && alignment < type->alignment; i++) {
        uint32_t needed = exact_alignment(members.items[i].type, depth + 1);
        alignment = MAX(alignment, needed);
    }
    return MIN(alignment, type->alignment);
}

/* A bit-field follows its neighbour closely unless it would straddle a unit of its own type. */
static uint64_t place(const struct member_declaration *member, uint64_t free_bit,
                      uint32_t alignment)
{
    uint64_t unit_bits = (uint64_t)alignment * 8;
    bool may_straddle = member->is_packed || member->most_alignment;
    bool packs = member->is_bit_field && member->width_bits && !member->least_alignment &&
                 (may_straddle || free_bit % unit_bits + member->width_bits <= unit_bits);
    return packs ? free_bit : round_up(free_bit, unit_bits);
}

static uint32_t alignment_of(const struct member_declaration *member)
{
    uint32_t natural = exact_alignment(member->type, 0);
    if (member->is_bit_field && !member->width_bits)
        return natural;
    uint32_t alignment = MAX(member->is_packed ? 1 : natural, member->least_alignment);
    return member->most_alignment ? MIN(alignment, member->most_alignment) : alignment;
}

static uint32_t nesting_of(const struct type *type)
{
    while (type->kind == TYPE_ARRAY)
        type = type->target;
    return type_is_record(type) ? type->body->nesting : 0;
}

bool type_define_members(struct arena *arena, struct type *type,
                         const struct member_declaration *members, size_t count)
{
    struct member *placed = NEW_ARRAY(arena, struct member, count);
    size_t placed_count = 0;
    uint64_t end_bit = 0;
    uint32_t alignment = type->alignment;
    for (const struct member_declaration *member = members; count--; member++) {
        uint32_t needed = alignment_of(member);
        uint64_t offset = type->kind == TYPE_UNION ? 0 : place(member, end_bit, needed);
        uint64_t width = member->is_bit_field ? member->width_bits : member->type->size * 8;
        end_bit = MAX(end_bit, offset + width);
        type->body->nesting = MAX(type->body->nesting, nesting_of(member->type) + 1);
        if (end_bit > TYPE_MAX_SIZE * 8 || type->body->nesting > TYPE_MAX_NESTING)
            return false;
        if (member->is_bit_field && !member->name[0])
            continue;
        alignment = MAX(alignment, needed);
        placed[placed_count++] =
            (struct member){ member->name, member->type, offset, member->width_bits };
    }
    type->alignment = alignment;
    type->size = round_up(round_up(end_bit, 8) / 8, alignment);
    type->body->members = (struct member_list){ placed, placed_count };
    type_finish(type);
    return true;
}

void type_define_enumerators(struct type *type, struct enumerator_list enumerators)
{
    int64_t least = 0;
    int64_t greatest = 0;
    for (size_t i = 0; i < enumerators.count; i++) {
        least = MIN(least, enumerators.items[i].value);
        greatest = MAX(greatest, enumerators.items[i].value);
    }
    bool fits_int = least >= INT32_MIN && greatest <= INT32_MAX;
    bool fits_unsigned = least == 0 && greatest <= UINT32_MAX;
    type->alignment = fits_int || fits_unsigned ? 4 : 8;
    type->size = type->alignment;
    type->is_signed = fits_int || !fits_unsigned;
    type->body->enumerators = enumerators;
    type_finish(type);
}

void type_resize_enumeration(struct type *type, uint64_t size, bool is_signed)
{
    type->size = size;
    type->alignment = (uint32_t)size;
    type->is_signed = is_signed;
    type_finish(type);
}
