/* Reading the attributes of one debugging information entry. */
#include <string.h>

#include "symbols/dwarf/info.h"

#define MAX_NAME_LENGTH 1024

/* libdw's readers of forms pass the NULL of a missing attribute through. */
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise)
{
    Dwarf_Attribute found;
    Dwarf_Word value;
    return libdw.dwarf_formudata(libdw.dwarf_attr_integrate(die, attribute, &found), &value) == 0
               ? value
               : otherwise;
}

bool die_flag(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute found;
    bool value;
    return libdw.dwarf_formflag(libdw.dwarf_attr_integrate(die, attribute, &found), &value) == 0 &&
           value;
}

bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute found;
    Dwarf_Die result;
    if (!libdw.dwarf_formref_die(libdw.dwarf_attr_integrate(die, attribute, &found), &result))
        return false;
    *target = result;
    return true;
}

const char *die_name(struct dwarf_types *info, Dwarf_Die *die)
{
    const char *name = libdw.dwarf_diename(die);
    if (!name)
        return "";
    size_t length = 0;
    while (length < MAX_NAME_LENGTH && (unsigned char)name[length] >= ' ' && name[length] != 0x7f)
        length++;
    return name[length] ? arena_printf(info->arena, "%.*s...", (int)length, name) : name;
}

bool die_is_record(Dwarf_Die *die)
{
    int tag = libdw.dwarf_tag(die);
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

void die_find_definition(struct dwarf_types *info, Dwarf_Die *die)
{
    if (die_reference(die, DW_AT_signature, die) || !die_is_record(die) ||
        !libdw.dwarf_hasattr(die, DW_AT_declaration))
        return;
    AUTO_ARENA struct arena arena = { 0 };
    const Dwarf_Die *definition =
        dwarf_definition_named(info, dwarf_tagged_name(info, &arena, die));
    if (definition)
        *die = *definition;
}

bool die_bare_type(struct dwarf_types *info, Dwarf_Die *die, Dwarf_Die *type)
{
    *type = *die;
    for (int i = 0; i < MAX_REFERENCE_CHAIN && die_reference(type, DW_AT_type, type); i++) {
        int tag = libdw.dwarf_tag(type);
        if (tag != DW_TAG_typedef && tag != DW_TAG_const_type && tag != DW_TAG_volatile_type &&
            tag != DW_TAG_restrict_type && tag != DW_TAG_atomic_type) {
            die_find_definition(info, type);
            return true;
        }
    }
    return false;
}

static bool byte_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0; /* in a union */
    if (!libdw.dwarf_attr(die, DW_AT_data_member_location, &location))
        return true;
    /* The oldest form is an expression. */
    if (libdw.dwarf_getlocation(&location, &operations, &count) != 0)
        return libdw.dwarf_formudata(&location, offset) == 0;
    if (count != 1 || operations[0].atom != DW_OP_plus_uconst)
        return false;
    *offset = operations[0].number;
    return true;
}

bool die_member_offset(Dwarf_Die *die, uint64_t *offset_bits)
{
    int tag = libdw.dwarf_tag(die);
    uint64_t offset;
    if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) || die_flag(die, DW_AT_declaration) ||
        !byte_offset(die, &offset))
        return false;
    *offset_bits = die_number(die, DW_AT_data_bit_offset, offset * 8);
    /* The older attribute counts from the high end of the unit that holds a bit-field. */
    if (libdw.dwarf_hasattr(die, DW_AT_bit_offset))
        *offset_bits += die_number(die, DW_AT_byte_size, 0) * 8 -
                        die_number(die, DW_AT_bit_offset, 0) - die_number(die, DW_AT_bit_size, 0);
    return true;
}

enum language die_language(Dwarf_Die *die)
{
    /* These came after DWARF 5, so older headers lack them. */
    enum {
        LANG_CPP_17 = 0x2a,
        LANG_CPP_20 = 0x2b,
        LANG_C17 = 0x2c
    };
    Dwarf_Die unit;
    switch (libdw.dwarf_diecu(die, &unit, NULL, NULL) ? die_number(&unit, DW_AT_language, 0) : 0) {
    case 0: /* a unit that dwz made */
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case LANG_CPP_17:
    case LANG_CPP_20:
        return LANGUAGE_CPP;
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case LANG_C17:
        return LANGUAGE_C;
    case DW_LANG_Rust:
        return LANGUAGE_RUST;
    default:
        return LANGUAGE_OTHER;
    }
}
