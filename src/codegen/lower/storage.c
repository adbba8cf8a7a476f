#include "codegen/lower/storage.h"

#include <string.h>

#include "runtime/scratch.h"

/* The kernel's allocator for thread storage stops at 4096 bytes, its own header included. */
#define THREAD_STORAGE_LIMIT 3584
/* A program may use 64 maps. Past this many shapes, the rest share one table. */
#define MOST_TABLES 40
#define CACHE_LINE 64

static struct table_shape shape_of(const struct variable *variable)
{
    uint64_t key_size = sizeof(uint64_t) * (variable->scope == SCOPE_GLOBAL ? 1 : 2);
    VEC_EACH (key, &variable->keys)
        key_size += padded_size(*key);
    return (struct table_shape){ (uint32_t)MIN(key_size, UINT32_MAX),
                                 (uint32_t)padded_size(variable->type) };
}

static uint32_t choose_table(struct storage *storage, struct table_shape shape)
{
    for (uint32_t i = 0; i < storage->tables.count; i++) {
        struct table_shape *table = &storage->tables.items[i];
        if (i == MOST_TABLES - 1) {
            table->key_size = MAX(table->key_size, shape.key_size);
            table->value_size = MAX(table->value_size, shape.value_size);
            return i;
        }
        if (table->key_size == shape.key_size && table->value_size == shape.value_size)
            return i;
    }
    VEC_PUSH(storage->arena, &storage->tables, shape);
    return (uint32_t)storage->tables.count - 1;
}

static uint32_t take(uint64_t *end, uint64_t size)
{
    *end += size;
    return (uint32_t)(*end - size);
}

static struct variable_home choose_home(struct storage *storage, const struct variable *variable,
                                        bool uses_thread_storage)
{
    uint64_t size = padded_size(variable->type);
    if (variable->scope == SCOPE_FIRING)
        return (struct variable_home){ HOME_SCRATCH, take(&storage->locals_end, size) };
    if (!variable->keys.count && variable->scope == SCOPE_GLOBAL)
        return (struct variable_home){ HOME_STATE, (uint32_t)sizeof(struct control) +
                                                       take(&storage->globals_size, size) };
    if (uses_thread_storage && !variable->keys.count &&
        storage->thread_size + size <= THREAD_STORAGE_LIMIT)
        return (struct variable_home){ HOME_THREAD, take(&storage->thread_size, size) };
    return (struct variable_home){ HOME_TABLE, choose_table(storage, shape_of(variable)) };
}

void storage_plan(struct storage *storage, struct arena *arena, const struct program *program,
                  bool uses_thread_storage)
{
    *storage = (struct storage){
        .arena = arena,
        .homes = NEW_ARRAY(arena, struct variable_home, program->variables.count),
        .thread_size = sizeof(struct thread_clock),
        .locals_end = sizeof(struct scratch),
    };
    /* Scalars go first, so that they get thread storage and short offsets. */
    for (int wants_scalars = 1; wants_scalars >= 0; wants_scalars--)
        VEC_EACH (variable, &program->variables)
            if (type_is_scalar((*variable)->type) == wants_scalars)
                storage->homes[(*variable)->index] =
                    choose_home(storage, *variable, uses_thread_storage);
    storage->constants_offset =
        round_up(sizeof(struct control) + storage->globals_size, CACHE_LINE);
}

static uint64_t append_zeros(struct storage *storage, uint64_t size)
{
    uint64_t offset = storage->constants_offset + storage->constants.count;
    size_t wanted = storage->constants.count + round_up(size, sizeof(uint64_t));
    while (storage->constants.capacity < wanted)
        storage->constants.items =
            vec_grow(storage->arena, storage->constants.items, &storage->constants.capacity, 1);
    storage->constants.count = wanted;
    return offset;
}

uint64_t storage_constant(struct storage *storage, const void *bytes, size_t size)
{
    struct table_entry *entry = table_slot(storage->arena, &storage->interned, bytes, size);
    if (!entry->value) {
        uint64_t offset = append_zeros(storage, size);
        memcpy(storage->constants.items + (offset - storage->constants_offset), bytes, size);
        entry->value = arena_copy(storage->arena, &offset, sizeof(offset));
    }
    return *(const uint64_t *)entry->value;
}

static uint64_t shared_block(struct storage *storage, uint64_t *offset, uint64_t *have,
                             uint64_t wanted)
{
    if (*have < wanted) {
        *have = MAX(wanted, *have * 2);
        *offset = append_zeros(storage, *have);
    }
    return *offset;
}

uint64_t storage_zeros(struct storage *storage, uint64_t size)
{
    return shared_block(storage, &storage->zeros_offset, &storage->zeros_size, size);
}

uint64_t storage_sink(struct storage *storage, uint64_t size)
{
    return shared_block(storage, &storage->sink_offset, &storage->sink_size, size);
}

uint64_t storage_facts(struct storage *storage, uint64_t size)
{
    return shared_block(storage, &storage->facts_offset, &storage->facts_size, size);
}
