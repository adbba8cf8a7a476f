/*
 * A function's parameters, and where they are at its first instruction.
 *
 * The ABI says where, and DWARF's own locations mostly hold only after the prologue. But a compiler
 * may change a function whose callers it knows. There the locations are believed, and the ABI only
 * if nothing speaks against it. What stays in doubt is unreadable, never guessed.
 */
#include <string.h>

#include "symbols/dwarf/info.h"
#include "symbols/elf_symbols.h"
#include "types/construct.h"

#define INTEGER_REGISTERS 6
#define VECTOR_REGISTERS 8

#define IN_VECTOR_REGISTER "it is in a floating-point register, which a probe cannot see"
#define OPTIMIZED_AWAY "the compiler removed or moved it, and DWARF does not say where"
#define CONVENTION_UNKNOWN "how it is passed cannot be told from DWARF"

struct place {
    const char *unreadable;
    unsigned source;
    bool is_by_reference;
};

struct parameter {
    Dwarf_Die declared;
    Dwarf_Die compiled; /* in this copy of the function; no `addr` if it has none */
    struct place place;
};

struct function {
    struct dwarf_types *info;
    Dwarf_Die die;
    uint64_t address;
    bool is_rust;
    bool is_clone; /* such as f.isra.0 */
    bool keeps_abi;
    struct parameter parameters[PROBE_MAX_ARGUMENTS];
    size_t count;
};

static size_t list_parameters(Dwarf_Die *function, Dwarf_Die dies[PROBE_MAX_ARGUMENTS])
{
    size_t count = 0;
    EACH_CHILD (child, function) {
        int tag = libdw.dwarf_tag(&child);
        if (tag == DW_TAG_formal_parameter && count < PROBE_MAX_ARGUMENTS)
            dies[count++] = child;
        if (tag == DW_TAG_GNU_formal_parameter_pack)
            EACH_CHILD (packed, &child)
                if (count < PROBE_MAX_ARGUMENTS)
                    dies[count++] = packed;
    }
    return count;
}

/* A function that was also inlined lists its parameters twice, and only the origin has the order.
 */
static void find_parameters(struct function *f)
{
    Dwarf_Die origin, compiled[PROBE_MAX_ARGUMENTS], declared[PROBE_MAX_ARGUMENTS];
    size_t compiled_count = list_parameters(&f->die, compiled), matched = 0;
    size_t declared_count = die_reference(&f->die, DW_AT_abstract_origin, &origin)
                                ? list_parameters(&origin, declared)
                                : 0;
    for (size_t i = 0; i < declared_count; i++) {
        struct parameter parameter = { declared[i] };
        for (size_t j = 0; j < compiled_count; j++)
            if (die_reference(&compiled[j], DW_AT_abstract_origin, &origin) &&
                origin.addr == declared[i].addr)
                parameter.compiled = compiled[j];
        matched += parameter.compiled.addr != NULL;
        /* gcc gives constructors hidden parameters that only some of their copies take. */
        if (parameter.compiled.addr || i == 0 || !die_flag(&declared[i], DW_AT_artificial))
            f->parameters[f->count++] = parameter;
    }
    if (matched < compiled_count)
        for (f->count = 0; f->count < compiled_count; f->count++)
            f->parameters[f->count] = (struct parameter){ compiled[f->count], compiled[f->count] };
}

static struct passing passing_of(struct function *f, Dwarf_Die *die)
{
    return (f->is_rust ? passing_in_rust : passing_in_c)(f->info, die);
}

static bool returns_through_pointer(const struct passing *result)
{
    return result->way == PASSED_BY_REFERENCE ||
           (result->way == PASSED_IN_MEMORY && !result->is_x87);
}

struct allocator {
    unsigned integers, vectors;
    uint64_t stack_words;
    bool is_lost;
    bool may_split; /* Rust passes a pair as two arguments */
};

static struct place allocate(struct allocator *a, struct passing passing)
{
    a->is_lost |= passing.way == PASSED_UNKNOWN;
    if (a->is_lost)
        return (struct place){ CONVENTION_UNKNOWN };
    if (passing.way == PASSED_NOWHERE)
        return (struct place){ "it is empty" };
    struct place place = { .is_by_reference = passing.way == PASSED_BY_REFERENCE };
    if (place.is_by_reference)
        passing = (struct passing){ PASSED_IN_REGISTERS, 1, 0, 8, 8 };
    bool is_split =
        a->may_split && passing.integer_registers == 2 && a->integers == INTEGER_REGISTERS - 1;
    if (passing.way == PASSED_IN_REGISTERS &&
        a->integers + passing.integer_registers - is_split <= INTEGER_REGISTERS &&
        a->vectors + passing.vector_registers <= VECTOR_REGISTERS) {
        place.source = a->integers;
        place.unreadable = passing.vector_registers     ? IN_VECTOR_REGISTER
                           : is_split && a->stack_words ? CONVENTION_UNKNOWN
                                                        : NULL;
        a->integers += passing.integer_registers - is_split;
        a->vectors += passing.vector_registers;
        a->stack_words += is_split;
        return place;
    }
    a->stack_words = round_up(a->stack_words, MAX(MIN(passing.alignment, KIB) / 8, 1));
    place.source = (unsigned)(INTEGER_REGISTERS + a->stack_words);
    a->stack_words += (passing.size + 7) / 8;
    if (INTEGER_REGISTERS + a->stack_words > PROBE_MAX_ARGUMENTS)
        place.unreadable = "it lies too far up the stack";
    return place;
}

static void place_by_abi(struct function *f)
{
    struct passing result = passing_of(f, &f->die);
    struct allocator allocator = {
        .integers = returns_through_pointer(&result),
        /* Rust returns up to a word in registers, whatever its type. */
        .is_lost = result.way == PASSED_UNKNOWN && !(f->is_rust && result.size <= 8),
        .may_split = f->is_rust,
    };
    for (size_t i = 0; i < f->count; i++)
        f->parameters[i].place = allocate(&allocator, passing_of(f, &f->parameters[i].declared));
}

/* The raw argument that a register, as DWARF numbers them, holds; or -1. */
static int source_in(int number)
{
    static const int numbers[INTEGER_REGISTERS] = { 5, 4, 1, 2, 8, 9 };
    for (int source = 0; source < INTEGER_REGISTERS; source++)
        if (numbers[source] == number)
            return source;
    return -1;
}

/* Knows a register, a word in each of two neighbouring ones, and memory that one points to. */
static bool read_location(const Dwarf_Op *operations, size_t count, const struct type *type,
                          struct place *place)
{
    int source = source_in(operations[0].atom - DW_OP_reg0);
    int pointer = source_in(operations[0].atom - DW_OP_breg0);
    *place =
        (struct place){ .source = (unsigned)MAX(source, pointer), .is_by_reference = pointer >= 0 };
    if (count == 1)
        return pointer >= 0 ? operations[0].number == 0 && type_is_record(type)
                            : source >= 0 && type->size <= 8;
    return count == 4 && source >= 0 && operations[1].atom == DW_OP_piece &&
           operations[1].number == 8 && source_in(operations[2].atom - DW_OP_reg0) == source + 1 &&
           type->size <= 16;
}

/* Where the ABI holds, this only fills its gaps, as after a class that clang merely declares. */
static void place_by_locations(struct function *f)
{
    struct place located[PROBE_MAX_ARGUMENTS];
    bool is_located[PROBE_MAX_ARGUMENTS] = { 0 }, is_intact = !f->is_clone;
    for (size_t i = 0; i < f->count; i++) {
        struct parameter *parameter = &f->parameters[i];
        const struct type *type = dwarf_type_of(f->info, &parameter->declared);
        Dwarf_Attribute location;
        Dwarf_Op *operations;
        size_t count = 0;
        if (!parameter->compiled.addr ||
            !libdw.dwarf_attr(&parameter->compiled, DW_AT_location, &location)) {
            is_intact &= type->size == 0;
            continue;
        }
        if (libdw.dwarf_getlocation_addr(&location, f->address, &operations, &count, 1) != 1 ||
            !count) {
            /* Unoptimized code may fetch a large argument's address only after the prologue. */
            is_intact &= parameter->place.is_by_reference;
            continue;
        }
        is_located[i] = read_location(operations, count, type, &located[i]);
        if (is_located[i] && !parameter->place.unreadable)
            is_intact &= located[i].source == parameter->place.source;
        else if (!is_located[i])
            is_intact &= operations[count - 1].atom != DW_OP_stack_value;
    }
    for (size_t i = 0; i < f->count; i++) {
        struct place *place = &f->parameters[i].place;
        if (is_located[i] && (!f->keeps_abi || place->unreadable))
            *place = located[i];
        else if (!f->keeps_abi && !is_intact && !place->unreadable)
            place->unreadable = OPTIMIZED_AWAY;
    }
}

static void judge_convention(struct function *f)
{
    static const char *const clone_marks[] = { ".isra", ".constprop", ".part", ".specialized" };
    const struct elf_symbol *symbol = elf_symbol_at(f->info->file, f->address);
    for (size_t i = 0; symbol && i < COUNT_OF(clone_marks); i++)
        f->is_clone |= strstr(symbol->name, clone_marks[i]) != NULL;
    f->is_clone |= die_number(&f->die, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal;

    Dwarf_Die unit;
    Dwarf_Attribute found;
    const char *producer = libdw.dwarf_formstring(
        libdw.dwarf_attr(libdw.dwarf_diecu(&f->die, &unit, NULL, NULL), DW_AT_producer, &found));
    /* gcc renames a function that it changes. LLVM does not. */
    bool is_from_gcc = producer && strncmp(producer, "GNU ", 4) == 0;
    f->keeps_abi = !f->is_rust && !f->is_clone && (is_from_gcc || (symbol && !symbol->is_local));
}

static struct probe_argument argument_for(struct function *f, Dwarf_Die *die, const char *role,
                                          struct place place)
{
    struct arena *arena = f->info->arena;
    const struct type *type = dwarf_type_of(f->info, die);
    return (struct probe_argument){
        .native = place.is_by_reference ? type_pointer_in_process(arena, type) : type,
        .source = place.unreadable ? 0 : place.source,
        .unreadable = place.unreadable ? arena_printf(arena, "%s of %s() cannot be read: %s", role,
                                                      die_name(f->info, &f->die), place.unreadable)
                                       : NULL,
    };
}

static void describe_entry(struct function *f, struct probe_signature *signature)
{
    find_parameters(f);
    place_by_abi(f);
    place_by_locations(f);
    AUTO_ARENA struct arena scratch = { 0 };
    for (signature->count = 0; signature->count < f->count; signature->count++) {
        struct parameter *parameter = &f->parameters[signature->count];
        const char *name = die_name(f->info, &parameter->declared);
        const char *role =
            name[0] ? arena_printf(&scratch, "parameter '%s'", name) : "a nameless parameter";
        signature->arguments[signature->count] =
            argument_for(f, &parameter->declared, role, parameter->place);
    }
}

static void describe_return(struct function *f, struct probe_signature *signature)
{
    struct passing result = passing_of(f, &f->die);
    struct place place = { .source = 1, .is_by_reference = returns_through_pointer(&result) };
    if (f->is_clone)
        place.unreadable =
            "the compiler changed this copy of the function, and may have dropped it";
    else if (result.way == PASSED_UNKNOWN)
        place.unreadable = CONVENTION_UNKNOWN;
    else if (!place.is_by_reference && (result.vector_registers || result.is_x87))
        place.unreadable = IN_VECTOR_REGISTER;
    signature->arguments[0] = (struct probe_argument){ .native = &type_int };
    signature->arguments[1] = argument_for(f, &f->die, "the result", place);
    signature->count = result.way == PASSED_NOWHERE ? 1 : 2;
}

bool dwarf_signature(struct elf_file *file, uint64_t address, bool is_return,
                     struct probe_signature *signature, struct error *err)
{
    struct function f = { (struct dwarf_types *)dwarf_program_types(file), .address = address };
    if (!dwarf_info_open(f.info))
        return fail(err, NOWHERE, 0, "%s", f.info->absence);
    if (!dwarf_function_at(f.info, address, &f.die))
        return fail(err, NOWHERE, 0, "the DWARF of %s does not describe the function at %#lx%s",
                    file->path, address,
                    f.info->has_split_units ? "; split DWARF (.dwo) is not supported" : "");
    if (die_language(&f.die) == LANGUAGE_OTHER)
        return fail(err, NOWHERE, 0,
                    "%s() is not in C, C++ or Rust, so its arguments have no types; use arg0, arg1 "
                    "and so on",
                    die_name(f.info, &f.die));
    f.is_rust = die_language(&f.die) == LANGUAGE_RUST;
    judge_convention(&f);
    (is_return ? describe_return : describe_entry)(&f, signature);
    return true;
}
