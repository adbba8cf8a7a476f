/* Where in a function of a program or library a probe can go. Call survey_prepare() first. */
#pragma once

#include "runtime/rows.h"
#include "symbols/elf_symbols.h"
#include "symbols/operand.h"
#include "x86/survey.h"

/* How arguments are passed. */
enum convention {
    CONVENTION_C,
    CONVENTION_GO,
    CONVENTION_GO_STACK, /* of Go's assembly */
};

struct surveyed_function {
    struct elf_file *file;
    uint64_t address, size;
    enum convention convention;
    struct survey code; /* empty if it cannot be read */
};

enum convention function_convention(struct elf_file *file, const struct elf_symbol *symbol);

/* Whether the code before it may jump past `start` and up to `end`, as mempcpy does in memcpy. */
bool neighbour_jumps_into(const struct surveyed_function *function, uint64_t start, uint64_t end);

bool is_code_address(const struct elf_file *file, uint64_t address);

/* `symbol` gives the convention, and the size if it is the symbol at the address. */
struct surveyed_function function_survey(struct arena *arena, struct elf_file *file,
                                         const struct elf_symbol *symbol, uint64_t address);

/*
 * An instruction that runs once for each call, while the arguments and the stack pointer are as the
 * caller left them. Unless it must be exact, one that is cheaper to probe is preferred to the
 * first. It may have a uprobe_obstacle. The function must have code.
 */
const struct surveyed *function_entry(const struct surveyed_function *function, bool must_be_exact);

struct exit_site {
    struct surveyed instruction;
    enum row_guard guard;
    struct operand target; /* for ROW_IF_OUTSIDE */
};

struct function_exits {
    VEC(struct exit_site) sites; /* each `ret` and tail jump, also in the function's cold part */
    /* Nothing in it could notice that its return address has been replaced, as uretprobes do. */
    bool is_plain_leaf;
};

struct function_exits function_exits(struct arena *arena, const struct surveyed_function *function);

typedef VEC(uint64_t) address_list;

/* The functions that an IFUNC's resolver may choose. */
address_list resolver_choices(struct arena *arena, const struct surveyed_function *resolver);
