/*
 * What the parts of symbols/dwarf_types.h share. Private to this folder.
 *
 * A reference in DWARF may point anywhere, so each walk along references is bounded.
 */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "base/dynamic.h"
#include "base/table.h"
#include "symbols/dwarf_types.h"

#define LIBDW_FUNCTIONS(LIBDW_ITEM)    \
    LIBDW_ITEM(dwarf_attr)             \
    LIBDW_ITEM(dwarf_attr_integrate)   \
    LIBDW_ITEM(dwarf_begin_elf)        \
    LIBDW_ITEM(dwarf_child)            \
    LIBDW_ITEM(dwarf_diecu)            \
    LIBDW_ITEM(dwarf_diename)          \
    LIBDW_ITEM(dwarf_end)              \
    LIBDW_ITEM(dwarf_errmsg)           \
    LIBDW_ITEM(dwarf_formaddr)         \
    LIBDW_ITEM(dwarf_formflag)         \
    LIBDW_ITEM(dwarf_formref_die)      \
    LIBDW_ITEM(dwarf_formstring)       \
    LIBDW_ITEM(dwarf_formudata)        \
    LIBDW_ITEM(dwarf_get_units)        \
    LIBDW_ITEM(dwarf_getlocation)      \
    LIBDW_ITEM(dwarf_getlocation_addr) \
    LIBDW_ITEM(dwarf_getlocation_attr) \
    LIBDW_ITEM(dwarf_hasattr)          \
    LIBDW_ITEM(dwarf_ranges)           \
    LIBDW_ITEM(dwarf_setalt)           \
    LIBDW_ITEM(dwarf_siblingof)        \
    LIBDW_ITEM(dwarf_tag)

#define LIBDW_POINTER(function) DYNAMIC_POINTER(function);
extern struct libdw {
    LIBDW_FUNCTIONS(LIBDW_POINTER)
} libdw;

#define MAX_REFERENCE_CHAIN 64
#define RUST_TAG_NAME "discriminant"

struct dwarf_unit {
    Dwarf_Die die;
    bool has_indexed_functions;
};

struct dwarf_range {
    uint64_t start, end;
    size_t unit;
};

struct dwarf_types {
    struct program_types interface;
    struct elf_file *file;
    struct arena *arena;

    bool was_opened;
    const char *absence; /* why there is no DWARF to read, or NULL */
    Dwarf *dwarf, *supplement;
    struct elf_file *supplement_file; /* what dwz moved out, to share with other files */
    bool has_split_units, has_complained;

    VEC(struct dwarf_unit) units;
    VEC(struct dwarf_range) ranges;
    struct table functions; /* Dwarf_Die, by address */
    struct table variables; /* likewise */
    bool has_indexed_names, has_indexed_variables;
    struct table definitions; /* Dwarf_Die, by "struct tag" or a typedef's name */
    struct table enumerators; /* the Dwarf_Die of its enumeration, by name */
    struct table converted;   /* struct type, by the address of its DIE */
    struct table records;     /* struct type, by name, size and place: units repeat them */
};

/* open.c */

/* False, with `absence` set, if there is nothing to read. */
bool dwarf_info_open(struct dwarf_types *info);
void dwarf_info_complain(struct dwarf_types *info);

/* die.c. These look through DW_AT_abstract_origin and DW_AT_specification. */

#define EACH_CHILD(child, parent)                                                   \
    for (Dwarf_Die child,                                                           \
         *child##_is_there = libdw.dwarf_child(parent, &(child)) ? NULL : &(child); \
         child##_is_there;                                                          \
         child##_is_there = libdw.dwarf_siblingof(&(child), &(child)) ? NULL : &(child))

uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned attribute);
bool die_reference(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
/* Safe to print; "" if it has none. */
const char *die_name(struct dwarf_types *info, Dwarf_Die *die);
enum language {
    LANGUAGE_OTHER,
    LANGUAGE_C,
    LANGUAGE_CPP,
    LANGUAGE_RUST
};
enum language die_language(Dwarf_Die *die);
bool die_is_record(Dwarf_Die *die);
/* Moves to the definition of a structure that this unit only declares, if there is one. */
void die_find_definition(struct dwarf_types *info, Dwarf_Die *die);
/* The type of `die`, without typedefs and qualifiers. False for void. */
bool die_bare_type(struct dwarf_types *info, Dwarf_Die *die, Dwarf_Die *type);
/* Where a data member or a base class lies. False for anything else, and for a virtual base. */
bool die_member_offset(Dwarf_Die *die, uint64_t *offset_bits);

/* index.c */

bool dwarf_function_at(struct dwarf_types *info, uint64_t address, Dwarf_Die *function);
/* NULL if there is none. The first call of either reads every unit. */
Dwarf_Die *dwarf_definition_named(struct dwarf_types *info, const char *name);
Dwarf_Die *dwarf_enumeration_with(struct dwarf_types *info, const char *enumerator);
/* "struct tag" and the like; "" if it has no name. */
const char *dwarf_tagged_name(struct dwarf_types *info, struct arena *arena, Dwarf_Die *die);

/* convert.c. What D has no type for becomes void. */

const struct type *dwarf_convert(struct dwarf_types *info, Dwarf_Die *type);
/* The type of a parameter, member or function result; complete if any unit defines it. */
const struct type *dwarf_type_of(struct dwarf_types *info, Dwarf_Die *die);

/* passing.c */

/* How a value travels between functions. */
struct passing {
    enum {
        PASSED_UNKNOWN,
        PASSED_NOWHERE, /* void, or empty */
        PASSED_IN_REGISTERS,
        PASSED_IN_MEMORY,
        PASSED_BY_REFERENCE,
    } way;
    unsigned integer_registers, vector_registers;
    uint64_t size, alignment;
    bool is_x87;
};

/* For the type of a parameter or of a function. */
struct passing passing_in_c(struct dwarf_types *info, Dwarf_Die *die);
struct passing passing_in_rust(struct dwarf_types *info, Dwarf_Die *die);
