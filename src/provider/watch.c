/* The watch provider: writes to a variable or an address, which only a replay can show. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "provider/recorded.h"
#include "provider/user/store.h"
#include "replay/agent/addresses.h"
#include "symbols/dwarf_types.h"
#include "symbols/elf_symbols.h"
#include "types/construct.h"

#define PREFIX "watch"
#define USUAL_SIZE 8
#define LARGEST_SIZE (64 * MIB)
#define ADDRESS_END UINT64_C(0x7ffffffff000)

bool names_watch(const char *provider)
{
    const char *number = provider + strlen(PREFIX);
    return strncmp(provider, PREFIX, strlen(PREFIX)) == 0 && number[0] &&
           !number[strspn(number, "0123456789")];
}

static void offer(struct catalog *catalog, const struct search *search, struct watch_probe model)
{
    uint64_t key[] = { (uint64_t)model.pid, (uintptr_t)model.file, model.address, model.size };
    struct table_entry *entry = table_slot(catalog->arena, &catalog->watches, key, sizeof(key));
    if (!entry->value) {
        struct watch_probe *probe = entry->value =
            arena_copy(catalog->arena, &model, sizeof(model));
        probe->provided.probe.id = FIRST_WATCH_ID + (uint32_t)catalog->watches.count - 1;
        probe->provided.probe.parts[PROBE_PROVIDER] =
            arena_printf(catalog->arena, PREFIX "%d", model.pid);
        probe->provided.probe.parts[PROBE_NAME] = "write";
        probe->provided.provider = &watch_provider;
        probe->provided.detail = (uintptr_t)probe;
    }
    const struct watch_probe *probe = entry->value;
    /* Two names for one variable are one probe. */
    for (size_t i = search->earlier_matches; i < search->matches->count; i++)
        if (search->matches->items[i]->id == probe->provided.probe.id)
            return;
    add_match(catalog, search, probe->provided);
}

static bool offer_address(struct catalog *catalog, const struct search *search, pid_t pid,
                          struct error *err)
{
    const char *text = search->description->parts[PROBE_FUNCTION];
    char *end;
    errno = 0;
    uint64_t address = strtoull(text, &end, 0), size = USUAL_SIZE;
    if (end[0] == '-' && isdigit((uint8_t)end[1]))
        size = strtoull(end + 1, &end, 0);
    if (*end || errno)
        return fail(err, search->where, 0,
                    "cannot watch '%s'; write a variable, an address such as 0x4040, or an address "
                    "and a size such as 0x4040-16",
                    text);
    if (!size || size > LARGEST_SIZE)
        return fail(err, search->where, 0, "a watch covers from 1 byte to %" PRIu64 " MiB",
                    LARGEST_SIZE / MIB);
    if (address > ADDRESS_END - size || (address < RESERVED_END && address + size > RESERVED_START))
        return fail(err, search->where, 0, "%s is not among a program's addresses", text);
    struct watch_probe model = { .pid = pid, .address = address, .size = size };
    model.provided.probe.parts[PROBE_MODULE] = "";
    model.provided.probe.parts[PROBE_FUNCTION] = text;
    offer(catalog, search, model);
    return true;
}

static bool is_writable(const struct elf_file *elf, const struct elf_symbol *symbol)
{
    VEC_EACH (segment, &elf->segments)
        if (segment->type == PT_LOAD && segment->flags & PF_W &&
            symbol->address - segment->address < segment->memory_size)
            return true;
    return false;
}

static bool offer_variables(struct catalog *catalog, const struct search *search, pid_t pid,
                            struct user_file *file, struct error *err)
{
    VEC_EACH (symbol, elf_symbols_of(file->elf)) {
        if (symbol->kind != ELF_VARIABLE || !symbol->size || !is_writable(file->elf, symbol))
            continue;
        const char *shown = shown_function_name(catalog->user, file, symbol);
        if (!part_matches(search, PROBE_FUNCTION, shown) &&
            !part_matches(search, PROBE_FUNCTION, symbol->name))
            continue;
        if (symbol->size > LARGEST_SIZE)
            return fail(err, search->where, 0,
                        "%s is larger than the %" PRIu64 " MiB that a watch can cover", shown,
                        LARGEST_SIZE / MIB);
        struct probe probe = { .parts = { [PROBE_MODULE] = file->name, shown },
                               .types = dwarf_program_types(file->elf) };
        offer(catalog, search,
              (struct watch_probe){ { probe }, pid, file, symbol->address, symbol->size });
    }
    return true;
}

bool match_watches(struct catalog *catalog, const struct search *search, struct error *err)
{
    const char *const *parts = search->description->parts;
    pid_t pid = (pid_t)MIN(strtoul(parts[PROBE_PROVIDER] + strlen(PREFIX), NULL, 10), INT32_MAX);
    struct search own = *search;
    struct user_process process;
    struct error placeless;
    own.earlier_matches = search->matches->count;
    if (!part_matches(search, PROBE_NAME, "write"))
        return true;
    if (!user_probes_read_process(catalog->user, pid, catalog->arena, &process, &placeless))
        return fail(err, search->where, 0, "%s", placeless.text);
    if (isdigit((uint8_t)parts[PROBE_FUNCTION][0]))
        return offer_address(catalog, &own, pid, err);
    /* The C library's variables are many, and change all the time. */
    bool wants_program = !parts[PROBE_MODULE][0] && is_glob(parts[PROBE_FUNCTION]);
    VEC_EACH (loaded, &process.files)
        if (module_matches(wants_program ? "a.out" : parts[PROBE_MODULE], loaded) &&
            !offer_variables(catalog, &own, pid, loaded->file, err))
            return false;
    return true;
}

static bool signature(struct catalog *catalog, const struct provided_probe *probe,
                      struct probe_signature *signature, struct error *err)
{
    (void)catalog;
    (void)err;
    uniform_signature(signature, WATCH_ARGUMENT_COUNT, &type_uint64);
    signature->arguments[WATCH_ADDRESS].native = &type_uintptr;
    signature->arguments[WATCH_SIZE].native = &type_size;
    signature->arguments[WATCH_OLD_BYTES].native = &type_void_pointer;
    signature->arguments[WATCH_NEW_BYTES].native = &type_void_pointer;
    const struct watch_probe *watch = as_watch_probe(&probe->probe);
    const struct type *type =
        watch->file ? dwarf_variable_type(watch->file->elf, watch->address) : NULL;
    if (type && type_is_scalar(type) && type->size == watch->size && watch->size <= USUAL_SIZE)
        signature->arguments[WATCH_OLD].native = signature->arguments[WATCH_NEW].native = type;
    return true;
}

static bool plan(struct catalog *catalog, const enabled_list *enabled, site_list *sites,
                 struct error *err)
{
    (void)err;
    plan_in_order(catalog, enabled, sites, SCRIPT_WATCH);
    return true;
}

const struct provider watch_provider = { PREFIX, NULL, signature, plan };
