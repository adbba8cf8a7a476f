/* USDT: the probes that programs declare in notes, and their twins in a program's packet path. */
#include <fnmatch.h>
#include <string.h>

#include "provider/user/store.h"
#include "symbols/usdt_types.h"

#define NO_FUNCTION "-"

static bool provider_is(const struct attempt *attempt, const char *name, pid_t pid)
{
    return part_is(attempt, PROBE_PROVIDER, arena_printf(attempt->arena, "%s%d", name, pid));
}

/* Gives the provider's name as the description spells it, or NULL if it does not match. */
static const char *provider_matching(const struct attempt *attempt, const struct usdt_site *note)
{
    const char *shown = usdt_shown_name(attempt->arena, note->provider);
    if (provider_is(attempt, shown, attempt->process->pid))
        return shown;
    return provider_is(attempt, note->provider, attempt->process->pid) ? note->provider : NULL;
}

static bool matches_every_pid(const struct attempt *attempt, const char *provider)
{
    return attempt->user->reach == PROCESSES_AT_ONCE && attempt->interest->pid == EVERY_PROCESS &&
           provider_is(attempt, provider, 1) && provider_is(attempt, provider, 9876543);
}

static bool name_matches(const struct attempt *attempt, const char *shown, const char *name)
{
    return part_is(attempt, PROBE_NAME, shown) || part_is(attempt, PROBE_NAME, name);
}

static struct user_probe model_of(const struct attempt *attempt, const struct usdt_site *note,
                                  enum user_probe_kind kind, pid_t pid)
{
    struct user_file *file = attempt->loaded->file;
    const char *provider = usdt_shown_name(attempt->arena, note->provider);
    provider = pid == EVERY_PROCESS ? arena_printf(attempt->arena, "%s*", provider)
                                    : arena_printf(attempt->arena, "%s%d", provider, pid);
    return (struct user_probe){
        .provided = { .probe = { .parts = { provider, file->name, NO_FUNCTION,
                                            usdt_shown_name(attempt->arena, note->name) },
                                 .types = usdt_program_types(file->elf) },
                      .provider = &usdt_provider,
                      .is_named = !is_glob(attempt->interest->description->parts[PROBE_NAME]) },
        .kind = kind,
        .pid = pid,
        .file = file,
    };
}

static bool is_same_probe(const struct usdt_site *a, const struct usdt_site *b)
{
    return strcmp(a->name, b->name) == 0 && strcmp(a->provider, b->provider) == 0;
}

/* The sites of one name in one function are one probe. Empty unless `first` is the first. */
static void gather_sites(const struct attempt *attempt, const struct usdt_site *first,
                         const struct elf_symbol *function, struct user_probe *model)
{
    struct user_file *file = model->file;
    VEC_EACH (note, &file->notes) {
        if (!is_same_probe(note, first) || elf_symbol_at(file->elf, note->address) != function)
            continue;
        if (note < first)
            return;
        bool is_repeat = false;
        VEC_EACH (known, &model->notes)
            is_repeat |= (*known)->address == note->address;
        if (!is_repeat)
            VEC_PUSH(&attempt->user->arena, &model->notes, note);
    }
}

static bool offer_note(const struct attempt *attempt, const struct usdt_site *note, pid_t pid)
{
    struct user_probe model = model_of(attempt, note, USER_STATIC, pid);
    const char **parts = model.provided.probe.parts;
    if (!name_matches(attempt, parts[PROBE_NAME], note->name))
        return true;
    const struct elf_symbol *function = elf_symbol_at(model.file->elf, note->address);
    if (function)
        parts[PROBE_FUNCTION] = shown_function_name(attempt->user, model.file, function);
    if (!part_is(attempt, PROBE_FUNCTION, parts[PROBE_FUNCTION]) &&
        !(function && part_is(attempt, PROBE_FUNCTION, function->name)))
        return true;
    /* Each process that maps the file comes here. */
    struct user_probe *known = find_probe(attempt->user, &model, note, 0);
    VEC_EACH (match, attempt->matches)
        if (known && *match == &known->provided.probe)
            return true;
    if (!known)
        gather_sites(attempt, note, function, &model);
    return !(known || model.notes.count) || match_probe(attempt, &model, note, 0);
}

bool match_notes(const struct attempt *attempt)
{
    if (!module_matches(attempt->interest->description->parts[PROBE_MODULE], attempt->loaded))
        return true;
    VEC_EACH (note, &attempt->loaded->file->notes) {
        const char *provider = provider_matching(attempt, note);
        if (provider && !offer_note(attempt, note,
                                    matches_every_pid(attempt, provider) ? EVERY_PROCESS
                                                                         : attempt->process->pid))
            return false;
    }
    return true;
}

const struct user_probe *general_twin(struct user_probes *user, const struct user_probe *probe)
{
    if (probe->kind != USER_STATIC || probe->pid == EVERY_PROCESS)
        return NULL;
    struct user_probe model = { .kind = USER_STATIC, .pid = EVERY_PROCESS, .file = probe->file };
    return find_probe(user, &model, probe->notes.items[0], 0);
}

static bool names_packet_path(const struct probe_description *description)
{
    const char *module = description->parts[PROBE_MODULE];
    const char *function = description->parts[PROBE_FUNCTION];
    return (!module[0] || fnmatch(module, PACKET_MODULE, 0) == 0) &&
           (!function[0] || fnmatch(function, PACKET_FUNCTION, 0) == 0);
}

bool may_match_packet_site(const struct user_probes *user,
                           const struct probe_description *description)
{
    const struct interest *interest = interest_in(user, description);
    return interest && !interest->is_for_functions && names_packet_path(description) &&
           (interest->has_packet_owner || interest->is_unmet);
}

static const struct usdt_site *note_named(const struct attempt *attempt, const char *shown)
{
    VEC_EACH (note, &attempt->loaded->file->notes)
        if (strcmp(usdt_shown_name(attempt->arena, note->name), shown) == 0 &&
            provider_matching(attempt, note))
            return note;
    return NULL;
}

static struct packet_sites *packet_sites_of(const struct attempt *attempt)
{
    struct user_probes *user = attempt->user;
    struct error err = { 0 };
    struct packet_sites *sites = packet_sites_open(attempt->process->pid, &err);
    if (!sites) {
        if (err.text[0])
            warn_at(user->files.warner, NOWHERE, "%s", err.text);
        return NULL;
    }
    uint32_t id = packet_sites_id(sites);
    struct table_entry *entry = table_slot(&user->arena, &user->packet_sites, &id, sizeof(id));
    if (entry->value)
        packet_sites_close(sites);
    else
        entry->value = sites;
    return entry->value;
}

bool match_packet_sites(const struct attempt *attempt)
{
    const struct usdt_site *marker = note_named(attempt, KERNEL_SITES_PROBE);
    if (!marker || attempt->user->files.recording ||
        !names_packet_path(attempt->interest->description))
        return true;
    attempt->interest->has_packet_owner = true;
    VEC_EACH (note, &attempt->loaded->file->notes)
        if (is_same_probe(note, marker))
            want_gate(attempt->user,
                      (struct gate_site){ attempt->loaded->file, attempt->interest->pid,
                                          note->address, note->semaphore });
    struct packet_sites *sites = packet_sites_of(attempt);
    for (uint32_t i = 0; sites && packet_site_name(sites, i); i++) {
        const struct usdt_site *twin = note_named(attempt, packet_site_name(sites, i));
        if (!twin || !name_matches(attempt, packet_site_name(sites, i), twin->name))
            continue;
        struct user_probe model = model_of(attempt, twin, USER_PACKET_SITE, attempt->process->pid);
        model.provided.probe.parts[PROBE_MODULE] = PACKET_MODULE;
        model.provided.probe.parts[PROBE_FUNCTION] = PACKET_FUNCTION;
        model.packet_sites = sites;
        model.packet_site = i;
        if (!find_probe(attempt->user, &model, sites, i))
            VEC_PUSH(&attempt->user->arena, &model.notes, twin);
        if (!match_probe(attempt, &model, sites, i))
            return false;
    }
    return true;
}

static bool signature(struct catalog *catalog, const struct provided_probe *provided,
                      struct probe_signature *result, struct error *err)
{
    (void)err;
    const struct user_probe *probe = as_user_probe(&provided->probe);
    usdt_signature(probe->file->elf, probe->notes.items[0], &catalog->user->arena, result);
    return true;
}

const struct provider usdt_provider = { "usdt", .signature = signature };
