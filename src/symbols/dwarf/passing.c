/* How a value of some type is passed: by the System V ABI, or as rustc is known to do it. */
#include <string.h>

#include "symbols/dwarf/info.h"

#define MAX_IN_REGISTERS 16 /* bytes */
#define MAX_STEPS 20000

struct classifier {
    struct dwarf_types *info;
    unsigned steps_left;
    /* What lies in each of the first two words. Where two overlap, the later class wins. */
    enum word_class {
        HOLDS_NOTHING,
        HOLDS_FLOAT,
        HOLDS_X87,
        HOLDS_INTEGER
    } words[2];
    bool is_unknown, is_disputed, is_misaligned, has_float, has_vector, must_not_be_copied;
};

static void mark(struct classifier *c, uint64_t offset, uint64_t size, enum word_class class)
{
    for (uint64_t word = offset / 8; word < COUNT_OF(c->words) && word * 8 < offset + size; word++)
        c->words[word] = MAX(c->words[word], class);
}

static uint64_t classify_scalar(struct classifier *c, Dwarf_Die *type, uint64_t offset,
                                uint64_t size)
{
    uint64_t encoding = die_number(type, DW_AT_encoding, 0);
    bool is_vector = die_flag(type, DW_AT_GNU_vector);
    bool is_float = encoding == DW_ATE_float || encoding == DW_ATE_complex_float || is_vector;
    uint64_t alignment = encoding == DW_ATE_complex_float                     ? size / 2
                         : libdw.dwarf_tag(type) == DW_TAG_ptr_to_member_type ? 8
                                                                              : size;
    alignment = MAX(alignment, 1);
    c->is_misaligned |= offset % alignment != 0;
    bool is_x87 = is_float && alignment >= 16 && strstr(die_name(c->info, type), "double");
    c->has_float |= is_float && !is_x87;
    c->has_vector |= is_float && !is_x87 && alignment >= 16;
    mark(c, offset, size, is_x87 ? HOLDS_X87 : is_float ? HOLDS_FLOAT : HOLDS_INTEGER);
    return alignment;
}

static bool is_copy_constructor(struct classifier *c, Dwarf_Die *record, Dwarf_Die *function)
{
    const char *class_name = die_name(c->info, record), *name = die_name(c->info, function);
    size_t length = strcspn(class_name, "<");
    if (strncmp(name, class_name, length) != 0 || name[length])
        return false;
    size_t count = 0;
    bool takes_own_kind = false;
    EACH_CHILD (parameter, function) {
        Dwarf_Die reference, target;
        if (libdw.dwarf_tag(&parameter) != DW_TAG_formal_parameter ||
            die_flag(&parameter, DW_AT_artificial) || count++)
            continue;
        takes_own_kind = die_bare_type(c->info, &parameter, &reference) &&
                         (libdw.dwarf_tag(&reference) == DW_TAG_reference_type ||
                          libdw.dwarf_tag(&reference) == DW_TAG_rvalue_reference_type) &&
                         die_bare_type(c->info, &reference, &target) &&
                         strcmp(die_name(c->info, &target), class_name) == 0;
    }
    return count == 1 && takes_own_kind;
}

/* C++'s "non-trivial for the purposes of calls". clang records it; gcc leaves it to be worked out.
 */
static bool has_special_members(struct classifier *c, Dwarf_Die *record)
{
    uint64_t convention = die_number(record, DW_AT_calling_convention, 0);
    if (convention == DW_CC_pass_by_reference || convention == DW_CC_pass_by_value)
        return convention == DW_CC_pass_by_reference;
    size_t copiers = 0, deleted_copiers = 0;
    EACH_CHILD (child, record) {
        if (die_number(&child, DW_AT_virtuality, 0))
            return true;
        if (libdw.dwarf_tag(&child) != DW_TAG_subprogram)
            continue;
        bool is_copier = is_copy_constructor(c, record, &child);
        bool is_deleted = die_flag(&child, DW_AT_deleted);
        copiers += is_copier;
        deleted_copiers += is_copier && is_deleted;
        if ((is_copier || die_name(c->info, &child)[0] == '~') && !is_deleted &&
            !die_flag(&child, DW_AT_artificial) &&
            die_number(&child, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class)
            return true;
    }
    return copiers && copiers == deleted_copiers;
}

static uint64_t classify(struct classifier *c, Dwarf_Die *owner, uint64_t offset, unsigned depth);

/* DWARF does not say that a structure is packed, but its offsets or its size mostly do. */
static uint64_t classify_record(struct classifier *c, Dwarf_Die *record, uint64_t offset,
                                uint64_t size, unsigned depth)
{
    uint64_t alignment = 1;
    bool is_packed = false;
    c->must_not_be_copied |= has_special_members(c, record);
    EACH_CHILD (member, record) {
        uint64_t bits, width = die_number(&member, DW_AT_bit_size, 0);
        if (c->must_not_be_copied || !die_member_offset(&member, &bits))
            continue;
        if (width) {
            mark(c, offset + bits / 8, (bits % 8 + width + 7) / 8, HOLDS_INTEGER);
            continue;
        }
        uint64_t needed = classify(c, &member, offset + bits / 8, depth + 1);
        is_packed |= bits / 8 % needed || size % needed;
        alignment = MAX(alignment, needed);
    }
    return is_packed ? 1 : alignment;
}

/* Gives the alignment. `owner` is what has the type: a parameter, a member or an array. */
static uint64_t classify(struct classifier *c, Dwarf_Die *owner, uint64_t offset, unsigned depth)
{
    Dwarf_Die type;
    if (!c->steps_left || depth > MAX_REFERENCE_CHAIN || !die_bare_type(c->info, owner, &type) ||
        libdw.dwarf_hasattr(&type, DW_AT_declaration)) {
        c->is_unknown = true;
        return 1;
    }
    c->steps_left--;
    const struct type *converted = dwarf_convert(c->info, &type);
    uint64_t alignment = 1;
    if (type_is_record(converted)) {
        alignment = classify_record(c, &type, offset, converted->size, depth);
    } else if (libdw.dwarf_tag(&type) == DW_TAG_array_type && !die_flag(&type, DW_AT_GNU_vector)) {
        uint64_t step = MAX(dwarf_type_of(c->info, &type)->size, 1);
        for (uint64_t at = 0; at < MIN(converted->size, MAX_IN_REGISTERS); at += step) {
            bool was_misaligned = c->is_misaligned;
            alignment = classify(c, &type, offset + at, depth + 1);
            /* gcc looks only at the first element, and clang at all. */
            c->is_disputed |= at && c->is_misaligned != was_misaligned;
        }
    } else {
        alignment = classify_scalar(c, &type, offset, converted->size);
    }
    uint64_t stated = die_number(&type, DW_AT_alignment, 1);
    return MAX(alignment, stated);
}

struct passing passing_in_c(struct dwarf_types *info, Dwarf_Die *die)
{
    Dwarf_Die type;
    if (!die_bare_type(info, die, &type))
        return (struct passing){ PASSED_NOWHERE };
    struct classifier c = { info, MAX_STEPS };
    uint64_t alignment = classify(&c, die, 0, 0);
    struct passing passing = { .size = dwarf_type_of(info, die)->size, .alignment = alignment };
    /* A long double, or two as a complex number, is returned on the x87's stack. */
    passing.is_x87 = c.words[0] == HOLDS_X87 && c.words[1] == HOLDS_X87 && !c.has_float &&
                     (passing.size == 16 || !die_is_record(&type));
    bool has_x87 = c.words[0] == HOLDS_X87 || c.words[1] == HOLDS_X87;
    for (size_t i = 0; i < COUNT_OF(c.words); i++) {
        passing.integer_registers += c.words[i] == HOLDS_INTEGER;
        passing.vector_registers += c.words[i] == HOLDS_FLOAT && !(i && c.has_vector);
    }
    if (c.must_not_be_copied)
        passing.way = PASSED_BY_REFERENCE;
    else if (c.is_unknown || (c.is_disputed && passing.size <= MAX_IN_REGISTERS) ||
             (c.has_vector && passing.size > 16 && passing.size == alignment))
        passing.way = PASSED_UNKNOWN; /* a wide vector's way depends on the compiler's flags */
    else if (passing.size > MAX_IN_REGISTERS || c.is_misaligned || has_x87)
        passing.way = PASSED_IN_MEMORY;
    else
        passing.way = c.words[0] || c.words[1] ? PASSED_IN_REGISTERS : PASSED_NOWHERE;
    return passing;
}

/* How many registers a structure of one integer, or of two words, takes. 0 for any other. */
static unsigned plain_words(const struct type *type)
{
    unsigned words = 0;
    struct member_list members = type_members(type);
    for (size_t i = 0; i < members.count; i++) {
        const struct type *part = members.items[i].type;
        if (part->size == 0)
            continue;
        /* As in Option<&T>, where the tag is a spare value of the only field. */
        if (part->size == type->size && type_is_integer(part) &&
            strcmp(members.items[i].name, RUST_TAG_NAME) == 0)
            return 1;
        if (part->size == type->size && type_is_record(part) && members.count == 1)
            return plain_words(part);
        if (!type_is_scalar(part) || part->size != MIN(type->size, 8))
            return 0;
        words++;
    }
    return words == (type->size + 7) / 8 ? words : 0;
}

/* Rust promises no convention, so this keeps to the cases that every rustc has treated alike. */
struct passing passing_in_rust(struct dwarf_types *info, Dwarf_Die *die)
{
    const struct type *type = dwarf_type_of(info, die);
    struct passing passing = { PASSED_IN_REGISTERS, .size = type->size, .alignment = 8 };
    if (type->size == 0)
        passing.way = PASSED_NOWHERE;
    else if (type->size > MAX_IN_REGISTERS)
        passing.way =
            passing_in_c(info, die).alignment >= 16 ? PASSED_UNKNOWN : PASSED_BY_REFERENCE;
    else if (type->kind == TYPE_FLOAT)
        passing.vector_registers = 1;
    else
        passing.integer_registers = type_is_scalar(type) ? 1 : plain_words(type);
    if (passing.way == PASSED_IN_REGISTERS && !passing.vector_registers &&
        !passing.integer_registers)
        passing.way = PASSED_UNKNOWN;
    return passing;
}
