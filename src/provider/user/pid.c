/* The pid provider: the entry, the return and each instruction of a process's functions. */
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "base/suggest.h"
#include "provider/user/store.h"
#include "symbols/dwarf_types.h"
#include "symbols/eh_frame.h"
#include "symbols/stripped.h"

#define HEX_DIGITS "0123456789abcdef"
#define NO_FUNCTION "-"

struct function_search {
    const struct attempt *attempt;
    struct user_probe model;
    bool wants_offsets;
    struct table taken; /* the addresses that have matched, so that aliases fire once */
};

static const char *pattern_of(const struct attempt *attempt, enum probe_part part)
{
    return attempt->interest->description->parts[part];
}

static bool parse_offset(const char *text, uint64_t *offset)
{
    char *end;
    *offset = strtoull(text, &end, 16);
    return text[0] && strchr(HEX_DIGITS "ABCDEF", text[0]) && !*end;
}

static bool could_be_offset(const char *pattern)
{
    uint64_t offset;
    if (!is_glob(pattern))
        return parse_offset(pattern, &offset);
    return strchr(pattern, '[') || !pattern[strspn(pattern, HEX_DIGITS "*?")];
}

/*
 * A uretprobe replaces the return address, which an unwinder in a signal handler would trip over;
 * and it returns by a system call, which a seccomp filter may punish.
 */
static bool allows_return_hook(const struct attempt *attempt)
{
    VEC_EACH (loaded, &attempt->process->files)
        if (fnmatch("libgcc_s.*", loaded->file->name, 0) == 0 ||
            fnmatch("libunwind*", loaded->file->name, 0) == 0 ||
            (loaded->is_program && elf_symbol_named(loaded->file->elf, "_Unwind_RaiseException")))
            return false;
    struct file_contents status;
    struct error ignored;
    const char *path = arena_printf(attempt->arena, "/proc/%d/status", attempt->process->pid);
    return file_read(attempt->arena, path, 64 * KIB, &status, &ignored) &&
           !strstr(status.bytes, "\nSeccomp:\t1") && !strstr(status.bytes, "\nSeccomp:\t2");
}

static bool offer(struct function_search *search, enum user_probe_kind kind, const char *name,
                  uint64_t offset)
{
    struct user_probe *model = &search->model;
    model->kind = kind;
    model->offset = offset;
    model->provided.probe.parts[PROBE_NAME] = name;
    /* Aliases that are named one by one are probes of their own. */
    const void *identity = model->symbol->name[0] ? (const void *)model->symbol : NULL;
    return match_probe(search->attempt, model, identity,
                       identity ? offset : model->symbol->address + offset);
}

static bool offer_offset(struct function_search *search, const struct surveyed_function *function,
                         uint64_t offset)
{
    const struct attempt *attempt = search->attempt;
    const struct surveyed *instruction = survey_find(&function->code, function->address + offset);
    const char *name = pattern_of(attempt, PROBE_NAME);
    if (instruction && !instruction->uprobe_obstacle)
        return offer(
            search, USER_OFFSET,
            search->model.symbol->name[0] ? arena_printf(attempt->arena, "%" PRIx64, offset) : name,
            offset);
    return !search->model.provided.is_named ||
           fail(attempt->err, NOWHERE, 0, "cannot probe %s:%s: %s",
                search->model.provided.probe.parts[PROBE_FUNCTION], name,
                instruction ? instruction->uprobe_obstacle
                            : "no instruction of the function starts there");
}

static bool offer_offsets(struct function_search *search)
{
    const struct attempt *attempt = search->attempt;
    const struct elf_symbol *symbol = search->model.symbol;
    const char *pattern = pattern_of(attempt, PROBE_NAME);
    if (symbol->kind == ELF_INDIRECT_FUNCTION)
        return !search->model.provided.is_named ||
               fail(attempt->err, NOWHERE, 0,
                    "%s has no offsets: it stands for one of several functions; name one of those",
                    symbol->name);
    AUTO_ARENA struct arena arena = { 0 };
    struct surveyed_function function =
        function_survey(&arena, search->model.file->elf, symbol, symbol->address);
    uint64_t offset;
    if (parse_offset(pattern, &offset))
        return offer_offset(search, &function, offset);
    VEC_EACH (instruction, &function.code) {
        offset = instruction->address - function.address;
        const char *name = arena_printf(&arena, "%" PRIx64, offset);
        if (!instruction->uprobe_obstacle && part_is(attempt, PROBE_NAME, name) &&
            !offer(search, USER_OFFSET, name, offset))
            return false;
    }
    return true;
}

static bool take_address(struct function_search *search, uint64_t address)
{
    struct table_entry *entry =
        table_slot(search->attempt->arena, &search->taken, &address, sizeof(address));
    bool is_free = !entry->value;
    entry->value = search;
    return is_free;
}

/* memcpy and memmove choose among the same functions, whose own names a debug file may give. */
static bool take_function(struct function_search *search, const struct elf_symbol *symbol)
{
    if (!take_address(search, symbol->address))
        return false;
    if (symbol->kind != ELF_INDIRECT_FUNCTION)
        return true;
    AUTO_ARENA struct arena arena = { 0 };
    struct surveyed_function resolver =
        function_survey(&arena, search->model.file->elf, symbol, symbol->address);
    address_list choices = resolver_choices(&arena, &resolver);
    /* One that chooses no function only sets the library up, and is of no use to a wildcard. */
    bool is_free = !choices.count && search->model.provided.is_named;
    VEC_EACH (choice, &choices)
        is_free |= take_address(search, *choice);
    return is_free;
}

static bool offer_function(struct function_search *search, const struct elf_symbol *symbol,
                           const char *shown)
{
    const struct attempt *attempt = search->attempt;
    struct user_file *file = search->model.file;
    if (!part_is(attempt, PROBE_FUNCTION, shown) &&
        (shown == symbol->name || !part_is(attempt, PROBE_FUNCTION, symbol->name)))
        return true;
    /* A cold part is not called, and its function's return probe covers it. */
    if ((strstr(symbol->name, ".cold") && is_glob(pattern_of(attempt, PROBE_FUNCTION))) ||
        !is_code_address(file->elf, symbol->address) || !take_function(search, symbol))
        return true;
    search->model.symbol = symbol;
    search->model.provided.probe.parts[PROBE_FUNCTION] = shown;
    return (!part_is(attempt, PROBE_NAME, "entry") || offer(search, USER_ENTRY, "entry", 0)) &&
           (!part_is(attempt, PROBE_NAME, "return") || offer(search, USER_RETURN, "return", 0)) &&
           (!search->wants_offsets || offer_offsets(search));
}

/* Nameless functions are many and say little, so a wildcard must ask for them: "0x*". */
static bool offer_stripped_functions(struct function_search *search)
{
    struct elf_file *elf = search->model.file->elf;
    bool wants_numbers = strncmp(pattern_of(search->attempt, PROBE_FUNCTION), "0x", 2) == 0;
    const struct elf_symbols *functions =
        wants_numbers ? stripped_numbered_functions(elf) : stripped_named_functions(elf);
    VEC_EACH (symbol, functions)
        if (!offer_function(search, symbol, symbol->name))
            return false;
    return true;
}

/* The function "-" takes an address for a name. */
static bool offer_address(struct function_search *search)
{
    const struct attempt *attempt = search->attempt;
    struct elf_file *elf = search->model.file->elf;
    uint64_t address;
    if (!parse_offset(pattern_of(attempt, PROBE_NAME), &address))
        return true;
    if (is_code_address(elf, address - attempt->loaded->bias))
        address -= attempt->loaded->bias;
    else if (is_glob(pattern_of(attempt, PROBE_MODULE)))
        return true;
    const struct elf_symbol *named = elf_symbol_at(elf, address);
    const struct frame_description *frame = eh_frame_at(elf, address);
    if (!named && !frame)
        return true;
    struct elf_symbol *symbol = NEW(&attempt->user->arena, struct elf_symbol);
    *symbol = frame ? (struct elf_symbol){ frame->start, frame->end - frame->start, "" }
                    : (struct elf_symbol){ named->address, named->size, "" };
    search->model.symbol = symbol;
    search->model.provided.probe.parts[PROBE_FUNCTION] = NO_FUNCTION;
    struct surveyed_function function =
        function_survey(attempt->arena, elf, symbol, symbol->address);
    return offer_offset(search, &function, address - symbol->address);
}

bool match_functions(const struct attempt *attempt)
{
    struct user_file *file = attempt->loaded->file;
    if (!module_matches(pattern_of(attempt, PROBE_MODULE), attempt->loaded))
        return true;
    if (!survey_prepare(attempt->err))
        return false;
    pid_t pid = attempt->process->pid;
    struct function_search search = {
        attempt,
        { .provided = { .probe = { .parts = { arena_printf(attempt->arena, "pid%d", pid),
                                              file->name },
                                   .types = dwarf_program_types(file->elf) },
                        .provider = &pid_provider,
                        .is_named = !is_glob(pattern_of(attempt, PROBE_FUNCTION)) &&
                                    !is_glob(pattern_of(attempt, PROBE_NAME)) },
          .pid = pid,
          .file = file,
          .allows_return_hook =
              part_is(attempt, PROBE_NAME, "return") && allows_return_hook(attempt) },
        could_be_offset(pattern_of(attempt, PROBE_NAME)),
    };
    if (strcmp(pattern_of(attempt, PROBE_FUNCTION), NO_FUNCTION) == 0)
        return offer_address(&search);
    static const enum elf_symbol_kind kinds[] = { ELF_INDIRECT_FUNCTION, ELF_FUNCTION };
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        VEC_EACH (symbol, elf_symbols_of(file->elf))
            if (symbol->kind == kinds[i] &&
                !offer_function(&search, symbol, shown_function_name(attempt->user, file, symbol)))
                return false;
    return offer_stripped_functions(&search);
}

/* As "ring" is of "shop::till::ring", and "serve" of "main.serve". */
static bool is_last_part(const char *part, const char *name)
{
    size_t part_length = strlen(part), length = strlen(name);
    return length > part_length && strchr(":.", name[length - part_length - 1]) &&
           strcmp(name + length - part_length, part) == 0;
}

/* The compiler's variant, such as f.isra.0, may take other arguments, so `f` does not match it. */
static bool is_clone_of(const char *wanted, const char *name)
{
    size_t length = strlen(wanted);
    return length && strncmp(name, wanted, length) == 0 && name[length] == '.';
}

const char *suggest_function(struct user_probes *user, const struct probe_description *description,
                             const struct user_process *process)
{
    struct suggestion suggestion = { description->parts[PROBE_FUNCTION] };
    VEC_EACH (loaded, &process->files)
        if (module_matches(description->parts[PROBE_MODULE], loaded))
            VEC_EACH (symbol, elf_symbols_of(loaded->file->elf)) {
                if (symbol->kind == ELF_VARIABLE)
                    continue;
                const char *name = shown_function_name(user, loaded->file, symbol);
                if (is_last_part(suggestion.wanted, name) || is_clone_of(suggestion.wanted, name))
                    return name;
                suggestion_offer(&suggestion, name);
            }
    return suggestion.best && strcmp(suggestion.best, suggestion.wanted) != 0 ? suggestion.best
                                                                              : NULL;
}

static bool signature(struct catalog *catalog, const struct provided_probe *provided,
                      struct probe_signature *result, struct error *err)
{
    (void)catalog;
    const struct user_probe *probe = as_user_probe(&provided->probe);
    if (probe->kind == USER_OFFSET)
        return true;
    struct elf_file *elf = probe->file->elf;
    if (function_convention(elf, probe->symbol) != CONVENTION_C)
        return fail(err, NOWHERE, 0, "args[] does not know Go's types; use arg0, arg1...");
    if (probe->symbol->kind == ELF_INDIRECT_FUNCTION)
        return fail(err, NOWHERE, 0,
                    "args[] has no types for %s, which stands for one of several functions; use "
                    "arg0, arg1...",
                    probe->symbol->name);
    return dwarf_signature(elf, probe->symbol->address, probe->kind == USER_RETURN, result, err);
}

const struct provider pid_provider = { "pid", .signature = signature };
