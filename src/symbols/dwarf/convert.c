/* Turns DWARF's types into ours. Members wait until they are asked for. */
#include <string.h>

#include "symbols/dwarf/info.h"
#include "types/construct.h"
#include "types/foreign.h"

#define MAX_DIMENSIONS 16

struct record_loader {
    struct member_loader interface;
    struct dwarf_types *info;
    Dwarf_Die die;
};

typedef VEC(struct member) member_vec;

static const struct type *convert(struct dwarf_types *info, Dwarf_Die *die, unsigned depth);

static const struct type *target_of(struct dwarf_types *info, Dwarf_Die *die, unsigned depth)
{
    Dwarf_Die target;
    return die_reference(die, DW_AT_type, &target) ? convert(info, &target, depth) : &type_void;
}

static const struct type *object_type_of(struct dwarf_types *info, Dwarf_Die *die, unsigned depth)
{
    const struct type *type = target_of(info, die, depth);
    Dwarf_Die bare;
    return type_is_complete(type) || !die_bare_type(info, die, &bare) ? type
                                                                      : convert(info, &bare, depth);
}

/* The variants of a Rust enumeration overlap, as in a union. Its tag has no name of its own. */
static void add_members(struct dwarf_types *info, Dwarf_Die *parent, int wanted, unsigned depth,
                        member_vec *members)
{
    bool is_variant_part = libdw.dwarf_tag(parent) == DW_TAG_variant_part;
    EACH_CHILD (child, parent) {
        int tag = libdw.dwarf_tag(&child);
        if ((tag == DW_TAG_variant_part || tag == DW_TAG_variant) && depth < 2)
            add_members(info, &child, wanted, depth + 1, members);
        struct member member;
        if (tag != wanted || !die_member_offset(&child, &member.offset_bits))
            continue;
        member.name = is_variant_part ? RUST_TAG_NAME : die_name(info, &child);
        member.type = object_type_of(info, &child, 0);
        member.width_bits = (uint32_t)MIN(die_number(&child, DW_AT_bit_size, 0), UINT32_MAX);
        /* Rust's () is void here, and a base class that no unit defines is common. */
        if (type_is_complete(member.type))
            VEC_PUSH(info->arena, members, member);
    }
}

static struct member *load_members(struct member_loader *interface, size_t *count)
{
    struct record_loader *loader = (struct record_loader *)interface;
    member_vec members = { 0 };
    add_members(loader->info, &loader->die, DW_TAG_member, 0, &members);
    /* A base class is an anonymous member. It comes last, so that the class's own names hide its.
     */
    add_members(loader->info, &loader->die, DW_TAG_inheritance, 0, &members);
    *count = members.count;
    return members.items;
}

static void complain(struct member_loader *interface)
{
    dwarf_info_complain(((struct record_loader *)interface)->info);
}

/* Equal for the copies of one definition that different units hold. */
static const char *identity_of(struct dwarf_types *info, struct arena *arena, Dwarf_Die *die)
{
    uint64_t hash = 0;
    EACH_CHILD (child, die) {
        uint64_t offset;
        const char *name = die_name(info, &child);
        if (die_member_offset(&child, &offset))
            hash = hash * 31 + hash_bytes(name, strlen(name)) + offset;
    }
    return arena_printf(arena, "%s %lu %lu %lx", dwarf_tagged_name(info, arena, die),
                        die_number(die, DW_AT_byte_size, 0), die_number(die, DW_AT_decl_line, 0),
                        hash);
}

static const struct type *convert_record(struct dwarf_types *info, Dwarf_Die *die)
{
    /* gcc lists no members for a transparent union, such as the address that connect() takes. */
    Dwarf_Die member;
    if (libdw.dwarf_tag(die) == DW_TAG_union_type && die_number(die, DW_AT_byte_size, 0) == 8 &&
        libdw.dwarf_child(die, &member) != 0)
        return type_pointer_in_process(info->arena, &type_void);
    AUTO_ARENA struct arena scratch = { 0 };
    const char *name = die_name(info, die);
    /* In C++ and Rust, one name may stand for many types, such as iterator or Some. */
    const char *identity =
        name[0] && libdw.dwarf_hasattr(die, DW_AT_decl_line) && die_language(die) == LANGUAGE_C
            ? identity_of(info, &scratch, die)
            : NULL;
    struct type *type = identity ? table_get_text(&info->records, identity) : NULL;
    if (type)
        return type;
    type = type_declare_in_process(
        info->arena, libdw.dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT, name);
    uint64_t size = die_number(die, DW_AT_byte_size, UINT64_MAX);
    if (libdw.dwarf_hasattr(die, DW_AT_declaration) || size > TYPE_MAX_SIZE)
        return type;
    struct record_loader *loader = NEW(info->arena, struct record_loader);
    *loader = (struct record_loader){ { load_members, complain }, info, *die };
    type_define_lazily(type, size, &loader->interface);
    if (identity)
        table_put_text(info->arena, &info->records, identity, type);
    return type;
}

static const struct type *convert_enumeration(struct dwarf_types *info, Dwarf_Die *die,
                                              unsigned depth)
{
    const struct type *underlying = target_of(info, die, depth);
    uint64_t size = die_number(die, DW_AT_byte_size, underlying->size);
    if (!type_size_fits_register(size))
        return NULL;
    const struct type *shape =
        type_integer(size, !type_is_integer(underlying) || underlying->is_signed);
    VEC(struct enumerator) items = { 0 };
    EACH_CHILD (child, die) {
        /* gcc means the fixed-size forms to be unsigned, and uses another for a negative value. */
        uint64_t value = type_wrap(shape, die_number(&child, DW_AT_const_value, 0));
        if (libdw.dwarf_tag(&child) == DW_TAG_enumerator)
            VEC_PUSH(info->arena, &items,
                     (struct enumerator){ die_name(info, &child), (int64_t)value });
    }
    struct type *type = type_declare_in_process(info->arena, TYPE_ENUM, die_name(info, die));
    type_define_enumerators(type, (struct enumerator_list){ items.items, items.count });
    type_resize_enumeration(type, size, shape->is_signed);
    return type;
}

static const struct type *named(struct dwarf_types *info, Dwarf_Die *die, const struct type *type)
{
    const char *name = die_name(info, die);
    return type && name[0] ? type_alias(info->arena, name, type) : type;
}

static const struct type *convert_number(struct dwarf_types *info, Dwarf_Die *die)
{
    uint64_t size = die_number(die, DW_AT_byte_size, 0);
    uint64_t encoding = die_number(die, DW_AT_encoding, 0);
    if (encoding == DW_ATE_float && (size < 16 || strstr(die_name(info, die), "double")) &&
        type_float_of_size(size))
        return type_float_of_size(size);
    if (encoding == DW_ATE_complex_float && type_float_of_size(size / 2))
        return type_array_of(info->arena, type_float_of_size(size / 2), 2);
    if (type_size_fits_register(size))
        return type_integer(size, encoding == DW_ATE_signed || encoding == DW_ATE_signed_char);
    return size == 16 ? type_array_of(info->arena, &type_uint64, 2) : NULL;
}

static const struct type *convert_array(struct dwarf_types *info, Dwarf_Die *die, unsigned depth)
{
    uint64_t counts[MAX_DIMENSIONS];
    size_t dimensions = 0;
    EACH_CHILD (range, die)
        if (dimensions < MAX_DIMENSIONS)
            counts[dimensions++] = die_number(
                &range, DW_AT_count, die_number(&range, DW_AT_upper_bound, UINT64_MAX) + 1);
    const struct type *type = object_type_of(info, die, depth);
    if (!type_is_complete(type))
        return NULL;
    while (type && dimensions--)
        type = counts[dimensions] <= TYPE_MAX_SIZE
                   ? type_array_of(info->arena, type, counts[dimensions])
                   : NULL;
    return type;
}

static const struct type *convert_entry(struct dwarf_types *info, Dwarf_Die *die, unsigned depth)
{
    Dwarf_Die in_type_unit;
    if (die_reference(die, DW_AT_signature, &in_type_unit))
        return convert(info, &in_type_unit, depth);
    if (die_is_record(die))
        return convert_record(info, die);
    switch (libdw.dwarf_tag(die)) {
    case DW_TAG_base_type:
        return named(info, die, convert_number(info, die));
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
    case DW_TAG_unspecified_type: /* nullptr_t */
        return type_pointer_in_process(info->arena, target_of(info, die, depth));
    case DW_TAG_ptr_to_member_type:
        return target_of(info, die, depth)->kind == TYPE_FUNCTION
                   ? type_array_of(info->arena, &type_long, 2)
                   : &type_long;
    case DW_TAG_array_type:
        return convert_array(info, die, depth);
    case DW_TAG_enumeration_type:
        return convert_enumeration(info, die, depth);
    case DW_TAG_subroutine_type:
        return type_function(info->arena, target_of(info, die, depth), (struct member_list){ 0 });
    case DW_TAG_typedef:
        return named(info, die, target_of(info, die, depth));
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
    case DW_TAG_atomic_type:
        return target_of(info, die, depth);
    default:
        return NULL;
    }
}

static bool is_too_deep(const struct type *type)
{
    size_t levels = 0;
    for (; type; type = type->target)
        levels++;
    return levels > TYPE_MAX_NESTING;
}

static const struct type **slot_for(struct dwarf_types *info, const Dwarf_Die *die)
{
    struct table_entry *entry =
        table_slot(info->arena, &info->converted, (const void *)&die->addr, sizeof(die->addr));
    if (!entry->value)
        entry->value = (void *)NEW(info->arena, const struct type *);
    return (const struct type **)entry->value;
}

static const struct type *convert(struct dwarf_types *info, Dwarf_Die *die, unsigned depth)
{
    const struct type **slot = slot_for(info, die);
    if (*slot || depth > MAX_REFERENCE_CHAIN)
        return *slot ? *slot : &type_void;
    *slot = &type_void; /* what a cycle ends in */
    const struct type *type = convert_entry(info, die, depth + 1);
    if (type && !is_too_deep(type))
        *slot = type;
    return *slot;
}

const struct type *dwarf_convert(struct dwarf_types *info, Dwarf_Die *type)
{
    return convert(info, type, 0);
}

const struct type *dwarf_type_of(struct dwarf_types *info, Dwarf_Die *die)
{
    return object_type_of(info, die, 0);
}
