/* Finds functions by address, a unit at a time, and types by name. */
#include <string.h>

#include "symbols/dwarf/info.h"

struct walk {
    struct dwarf_types *info;
    /* Says whether to go on to its children. */
    bool (*visit)(struct dwarf_types *info, Dwarf_Die *die);
    const char *furthest; /* a damaged sibling link may lead back to what was visited */
};

static void walk_children(struct walk *walk, Dwarf_Die *parent, unsigned depth)
{
    EACH_CHILD (child, parent) {
        if ((const char *)child.addr <= walk->furthest)
            return;
        walk->furthest = child.addr;
        if (walk->visit(walk->info, &child) && depth < MAX_REFERENCE_CHAIN)
            walk_children(walk, &child, depth + 1);
    }
}

static void remember(struct dwarf_types *info, struct table *table, const void *key, size_t size,
                     const Dwarf_Die *die)
{
    struct table_entry *entry = table_slot(info->arena, table, key, size);
    if (!entry->value)
        entry->value = arena_copy(info->arena, die, sizeof(*die));
}

static bool visit_function(struct dwarf_types *info, Dwarf_Die *die)
{
    int tag = libdw.dwarf_tag(die);
    Dwarf_Addr base, start, end;
    /* Of a function in several parts, the one with the entry comes first. */
    if (tag == DW_TAG_subprogram && libdw.dwarf_ranges(die, 0, &base, &start, &end) > 0)
        remember(info, &info->functions, &start, sizeof(start), die);
    return tag != DW_TAG_inlined_subroutine;
}

bool dwarf_function_at(struct dwarf_types *info, uint64_t address, Dwarf_Die *function)
{
    const Dwarf_Die *found = table_get(&info->functions, &address, sizeof(address));
    for (size_t i = 0; !found && i < info->ranges.count; i++) {
        const struct dwarf_range *range = &info->ranges.items[i];
        struct dwarf_unit *unit = &info->units.items[range->unit];
        if (address < range->start || address >= range->end || unit->has_indexed_functions)
            continue;
        unit->has_indexed_functions = true;
        walk_children(&(struct walk){ info, visit_function, unit->die.addr }, &unit->die, 0);
        found = table_get(&info->functions, &address, sizeof(address));
    }
    if (found)
        *function = *found;
    return found != NULL;
}

static bool visit_variable(struct dwarf_types *info, Dwarf_Die *die)
{
    int tag = libdw.dwarf_tag(die);
    Dwarf_Attribute location;
    Dwarf_Op *steps;
    size_t count;
    if (tag == DW_TAG_variable && libdw.dwarf_attr(die, DW_AT_location, &location) &&
        libdw.dwarf_getlocation(&location, &steps, &count) == 0 && count == 1) {
        uint64_t address = steps->number;
        Dwarf_Attribute indexed;
        if (steps->atom == DW_OP_addr ||
            (steps->atom == DW_OP_addrx &&
             libdw.dwarf_getlocation_attr(&location, steps, &indexed) == 0 &&
             libdw.dwarf_formaddr(&indexed, &address) == 0))
            remember(info, &info->variables, &address, sizeof(address), die);
    }
    return tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
}

const struct type *dwarf_variable_type(struct elf_file *file, uint64_t address)
{
    struct dwarf_types *info = (struct dwarf_types *)dwarf_program_types(file);
    if (!dwarf_info_open(info))
        return NULL;
    if (!info->has_indexed_variables)
        VEC_EACH (unit, &info->units)
            walk_children(&(struct walk){ info, visit_variable, unit->die.addr }, &unit->die, 0);
    info->has_indexed_variables = true;
    Dwarf_Die *die = table_get(&info->variables, &address, sizeof(address));
    return die ? dwarf_type_of(info, die) : NULL;
}

static const char *keyword_of(Dwarf_Die *die)
{
    int tag = libdw.dwarf_tag(die);
    return tag == DW_TAG_union_type ? "union" : tag == DW_TAG_enumeration_type ? "enum" : "struct";
}

const char *dwarf_tagged_name(struct dwarf_types *info, struct arena *arena, Dwarf_Die *die)
{
    const char *name = die_name(info, die);
    return name[0] ? arena_printf(arena, "%s %s", keyword_of(die), name) : "";
}

static bool visit_name(struct dwarf_types *info, Dwarf_Die *die)
{
    int tag = libdw.dwarf_tag(die);
    bool is_tagged = die_is_record(die) || tag == DW_TAG_enumeration_type;
    if ((!is_tagged && tag != DW_TAG_typedef) || libdw.dwarf_hasattr(die, DW_AT_declaration))
        return tag == DW_TAG_namespace || is_tagged;
    const char *name = die_name(info, die);
    char tagged[2 * KIB];
    if (name[0] && is_tagged)
        remember(info, &info->definitions, tagged,
                 (size_t)snprintf(tagged, sizeof(tagged), "%s %s", keyword_of(die), name), die);
    else if (name[0])
        remember(info, &info->definitions, name, strlen(name), die);
    if (tag != DW_TAG_enumeration_type)
        return is_tagged;
    EACH_CHILD (enumerator, die) {
        name = die_name(info, &enumerator);
        remember(info, &info->enumerators, name, strlen(name), die);
    }
    return false;
}

static void index_names(struct dwarf_types *info)
{
    if (info->has_indexed_names)
        return;
    info->has_indexed_names = true;
    VEC_EACH (unit, &info->units)
        walk_children(&(struct walk){ info, visit_name, unit->die.addr }, &unit->die, 0);
}

Dwarf_Die *dwarf_definition_named(struct dwarf_types *info, const char *name)
{
    static const char *const keywords[] = { "struct", "union", "enum" };
    index_names(info);
    Dwarf_Die *die = table_get_text(&info->definitions, name);
    /* C++ and Rust need no keyword. */
    AUTO_ARENA struct arena arena = { 0 };
    for (size_t i = 0; !die && i < COUNT_OF(keywords); i++) {
        die = table_get_text(&info->definitions, arena_printf(&arena, "%s %s", keywords[i], name));
        if (die && die_language(die) == LANGUAGE_C)
            die = NULL;
    }
    return die;
}

Dwarf_Die *dwarf_enumeration_with(struct dwarf_types *info, const char *enumerator)
{
    index_names(info);
    return table_get_text(&info->enumerators, enumerator);
}
