/* The basic C types of x86-64, and ways to make others from them. */
#pragma once

#include "types/type.h"

/* Far beyond any real object, and small enough that sums of sizes in bits cannot overflow. */
#define TYPE_MAX_SIZE (UINT64_C(1) << 31)
#define TYPE_MAX_NESTING 64

extern const struct type type_void, type_bool, type_char, type_signed_char, type_unsigned_char,
    type_short, type_unsigned_short, type_int, type_unsigned_int, type_long, type_unsigned_long,
    type_long_long, type_unsigned_long_long, type_float, type_double, type_long_double;
extern const struct type type_int8, type_int16, type_int32, type_int64, type_uint8, type_uint16,
    type_uint32, type_uint64, type_uintptr, type_size, type_pid, type_id, type_uid, type_gid,
    type_uint;
extern const struct type type_void_pointer, type_char_pointer;

/* The named ones among the above ("uint64_t", "pid_t"...), ending with NULL. */
extern const struct type *const predefined_typedefs[];

/* `size` is 1, 2, 4 or 8. */
const struct type *type_integer(uint64_t size, bool is_signed);

static inline bool type_size_fits_register(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* NULL unless `size` is 4, 8 or 16. */
const struct type *type_float_of_size(uint64_t size);

struct type *type_pointer_to(struct arena *arena, const struct type *target);
struct type *type_pointer_in_process(struct arena *arena, const struct type *target);
/* NULL if it would be larger than TYPE_MAX_SIZE. */
struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t count);
struct type *type_function(struct arena *arena, const struct type *result,
                           struct member_list parameters);
struct type *type_alias(struct arena *arena, const char *name, const struct type *target);

/* An incomplete structure, union or enumeration. `name` includes the keyword, or is NULL. */
struct type *type_declare(struct arena *arena, enum type_kind kind, const char *name);

/* One member as declared. A bit-field may have no name and no width. */
struct member_declaration {
    const char *name;
    const struct type *type;
    bool is_bit_field;
    uint32_t width_bits;
    bool is_packed;
    uint32_t least_alignment, most_alignment; /* 0 for no limit; the second wins */
};

/*
 * Lays the members out by the C ABI, with at least the alignment that the type has now. False past
 * TYPE_MAX_SIZE or TYPE_MAX_NESTING.
 */
bool type_define_members(struct arena *arena, struct type *type,
                         const struct member_declaration *members, size_t count);
/* The type is int unless the values need more. It keeps the list. */
void type_define_enumerators(struct type *type, struct enumerator_list enumerators);
/* For an enumeration just defined whose compiler chose another size. */
void type_resize_enumeration(struct type *type, uint64_t size, bool is_signed);
