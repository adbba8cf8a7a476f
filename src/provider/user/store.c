/* Keeps one probe for each place, however many descriptions match it, and gives out their ids. */
#include "provider/user/store.h"

#include <fnmatch.h>
#include <string.h>

#include "kernel/machine.h"
#include "symbols/demangle.h"

struct probe_key {
    const struct user_file *file;
    const void *identity;
    uint64_t detail;
    pid_t pid;
    enum user_probe_kind kind;
};

struct user_probes *user_probes_open(struct warner warner, child_list targets,
                                     enum process_reach reach)
{
    struct user_probes *user = must_calloc(1, sizeof(*user));
    user->files = (struct user_files){ &user->arena, warner };
    user->targets = targets;
    user->reach = reach;
    raise_descriptor_limit();
    return user;
}

void user_probes_set_recording(struct user_probes *user, const struct census *recording)
{
    user->files.recording = recording;
}

void user_probes_close(struct user_probes *user)
{
    if (!user)
        return;
    VEC_EACH (interest, &user->interests)
        close_fd(&interest->pidfd);
    for (size_t i = 0; i < user->packet_sites.capacity; i++)
        packet_sites_close(user->packet_sites.entries[i].value);
    user_files_close(&user->files);
    arena_free(&user->arena);
    free(user);
}

struct user_probe *find_probe(struct user_probes *user, const struct user_probe *model,
                              const void *identity, uint64_t detail)
{
    struct probe_key key = { model->file, identity, detail, model->pid, model->kind };
    return table_get(&user->by_key, &key, sizeof(key));
}

static struct user_probe *make_probe(struct user_probes *user, const struct user_probe *model)
{
    struct user_probe *probe = arena_copy(&user->arena, model, sizeof(*model));
    struct probe *shown = &probe->provided.probe;
    shown->id = FIRST_USER_ID + user->count;
    shown->parts[PROBE_PROVIDER] = arena_strdup(&user->arena, shown->parts[PROBE_PROVIDER]);
    shown->parts[PROBE_NAME] = arena_strdup(&user->arena, shown->parts[PROBE_NAME]);
    struct user_probe ***chunk = &user->chunks[user->count / PROBE_CHUNK];
    if (!*chunk)
        *chunk = NEW_ARRAY(&user->arena, struct user_probe *, PROBE_CHUNK);
    (*chunk)[user->count % PROBE_CHUNK] = probe;
    __atomic_store_n(&user->count, user->count + 1, __ATOMIC_RELEASE);
    return probe;
}

struct user_probe *match_probe(const struct attempt *attempt, const struct user_probe *model,
                               const void *identity, uint64_t detail)
{
    struct user_probes *user = attempt->user;
    struct probe_key key = { model->file, identity, detail, model->pid, model->kind };
    struct table_entry *entry = table_slot(&user->arena, &user->by_key, &key, sizeof(key));
    if (!entry->value && user->count == MOST_USER_PROBES) {
        error_set(attempt->err, NOWHERE, 0,
                  "%s matches more than %d probes; name a module, a function, or entry or return",
                  attempt->interest->description->text, MOST_USER_PROBES);
        return NULL;
    }
    if (!entry->value)
        entry->value = make_probe(user, model);
    struct user_probe *probe = entry->value;
    probe->provided.is_named |= model->provided.is_named;
    VEC_PUSH(attempt->arena, attempt->matches, &probe->provided.probe);
    return probe;
}

const struct probe *user_probe_by_id(const struct user_probes *user, uint32_t id)
{
    uint32_t index = id - FIRST_USER_ID;
    if (!user || index >= __atomic_load_n(&user->count, __ATOMIC_ACQUIRE))
        return NULL;
    return &user->chunks[index / PROBE_CHUNK][index % PROBE_CHUNK]->provided.probe;
}

void want_gate(struct user_probes *user, struct gate_site gate)
{
    uint64_t general[] = { (uintptr_t)gate.file, gate.address, EVERY_PROCESS };
    uint64_t key[] = { (uintptr_t)gate.file, gate.address, (uint64_t)gate.pid };
    if (table_get(&user->gates_by_key, general, sizeof(general)) ||
        table_get(&user->gates_by_key, key, sizeof(key)))
        return;
    table_slot(&user->arena, &user->gates_by_key, key, sizeof(key))->value = user;
    VEC_PUSH(&user->arena, &user->new_gates, gate);
}

gate_sites user_probes_take_gates(struct user_probes *user)
{
    gate_sites gates = user->new_gates;
    user->new_gates = (gate_sites){ 0 };
    return gates;
}

bool part_is(const struct attempt *attempt, enum probe_part part, const char *name)
{
    const char *pattern = attempt->interest->description->parts[part];
    return !pattern[0] || fnmatch(pattern, name, 0) == 0;
}

const char *shown_function_name(struct user_probes *user, struct user_file *file,
                                const struct elf_symbol *symbol)
{
    const struct elf_symbols *symbols = elf_symbols_of(file->elf);
    if (!file->shown_names)
        file->shown_names = NEW_ARRAY(&user->arena, const char *, symbols->count);
    const char **shown = &file->shown_names[symbol - symbols->items];
    if (*shown)
        return *shown;
    *shown = demangle(&user->arena, symbol->name, NAME_ONLY);
    /* The compiler's copies of a C++ function, such as ".isra.0", take other arguments. */
    const char *suffix = strchr(symbol->name, '.');
    if (*shown != symbol->name && suffix && suffix[1] != '.' && !strchr(symbol->name, '$'))
        *shown = arena_printf(&user->arena, "%s%s", *shown, suffix);
    return *shown;
}
