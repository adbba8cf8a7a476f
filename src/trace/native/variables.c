/* Carries global variables from BEGIN into the processes, and from there to END. */
#include <bpf/bpf.h>
#include <string.h>

#include "trace/native/native.h"

/* Where one instance of the script's variables is. */
struct store {
    const struct run *run;
    const struct world *world; /* NULL for the kernel */
    struct local_station *station;
};

/* Each is a key with its value behind it. */
typedef VEC(const uint8_t *) entry_list;

static bool is_key_of(const void *key, const struct variable *variable)
{
    uint64_t index;
    memcpy(&index, key, sizeof(index));
    return index == variable->index;
}

static void list_in_kernel(struct arena *arena, int fd, const struct map_spec *spec,
                           const struct variable *variable, entry_list *entries)
{
    uint8_t *key = arena_alloc(arena, spec->key_size + spec->value_size);
    for (int result = bpf_map_get_next_key(fd, NULL, key); result == 0;
         result = bpf_map_get_next_key(fd, key, key))
        if (is_key_of(key, variable) && bpf_map_lookup_elem(fd, key, key + spec->key_size) == 0)
            VEC_PUSH(arena, entries, arena_copy(arena, key, spec->key_size + spec->value_size));
}

static void list_in_world(struct arena *arena, const struct native_map *map,
                          const struct variable *variable, entry_list *entries)
{
    const struct table_head *head = (const void *)map->values;
    const struct table_bucket *buckets = (const void *)(head + 1);
    uint64_t left = MIN(__atomic_load_n(&head->used, __ATOMIC_RELAXED), map->entries);
    for (uint32_t i = 0; i < map->bucket_count && left; i++) {
        for (const struct table_element *element = table_element_at(map, buckets[i].first);
             element && left; element = table_element_at(map, element->next), left--) {
            const uint8_t *entry = arena_copy(arena, element + 1, map->key_size + map->value_size);
            if (is_key_of(entry, variable))
                VEC_PUSH(arena, entries, entry);
        }
    }
}

static entry_list list_entries(struct arena *arena, const struct store *store, size_t map,
                               const struct variable *variable)
{
    entry_list entries = { 0 };
    if (store->world) {
        struct native_map table = world_map(store->world, map, (uintptr_t)store->world->start);
        list_in_world(arena, &table, variable, &entries);
    } else {
        list_in_kernel(arena, store->run->map_fds[map], &store->run->image.maps.items[map],
                       variable, &entries);
    }
    return entries;
}

static void copy_table(const struct store *from, const struct store *to, size_t map,
                       const struct variable *variable)
{
    AUTO_ARENA struct arena arena = { 0 };
    const struct run *run = to->run;
    entry_list stale = list_entries(&arena, to, map, variable);
    entry_list fresh = list_entries(&arena, from, map, variable);
    VEC_EACH (entry, &stale) {
        if (to->world)
            station_helper(to->station, NATIVE_remove, map, *entry, NULL);
        else
            bpf_map_delete_elem(run->map_fds[map], *entry);
    }
    VEC_EACH (entry, &fresh) {
        const uint8_t *value = *entry + run->image.maps.items[map].key_size;
        if (to->world ? station_helper(to->station, NATIVE_put, map, *entry, value) != 0
                      : bpf_map_update_elem(run->map_fds[map], *entry, value, BPF_ANY) != 0)
            __atomic_add_fetch(&run->memory.cpus[0].state->drops[DROP_VARIABLE], 1,
                               __ATOMIC_RELAXED);
    }
}

static uint8_t *state_of(const struct store *store)
{
    return (uint8_t *)(store->world ? store->world->control : store->run->memory.control);
}

static bool copy_variable(const struct store *from, struct store *to,
                          const struct variable *variable, struct error *err)
{
    const struct run *run = to->run;
    struct variable_home home = run->image.storage->homes[variable->index];
    if (home.kind == HOME_STATE) {
        uint8_t *value = state_of(to) + home.offset;
        memcpy(value, state_of(from) + home.offset, padded_size(variable->type));
        return true;
    }
    if (to->world && !to->station)
        to->station = station_open(to->world, to->world, NULL, 0, err);
    if (to->world && !to->station)
        return false;
    copy_table(from, to, MAP_FIRST_TABLE + home.offset, variable);
    return true;
}

static bool travels(const struct variable_use *use, pid_t pid, bool is_going_in)
{
    const struct group *group = group_root(use->group);
    bool is_there = group && !group->obstacle && group->pid == pid;
    if (!is_going_in)
        return is_there && use->is_used_at_end;
    return use->is_set_at_begin && use->is_used_between && !use->obstacle && (is_there || !group);
}

bool native_carry_variables(struct run *run, bool is_going_in, struct error *err)
{
    if (!run->native)
        return true;
    struct store own = { run, run->is_privileged ? NULL : run->native->home };
    bool succeeded = true;
    VEC_EACH (residence, &run->native->residences) {
        struct store its = { run, (*residence)->world };
        VEC_EACH (each, &run->program->variables) {
            const struct variable *variable = *each;
            if (succeeded && its.world && variable->scope == SCOPE_GLOBAL &&
                travels(&run->native->groups.variables[variable->index], (*residence)->pid,
                        is_going_in))
                succeeded = is_going_in ? copy_variable(&own, &its, variable, err)
                                        : copy_variable(&its, &own, variable, err);
        }
        station_close(its.station);
    }
    station_close(own.station);
    return succeeded;
}
