#include "base/table.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = size;
    for (; size >= sizeof(uint64_t); at += sizeof(uint64_t), size -= sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof(word));
        hash = mix(hash, word);
    }
    uint64_t tail = 0;
    while (size--)
        tail = tail << 8 | *at++;
    return mix(mix(hash, tail), 0);
}

static struct table_entry *find(const struct table *table, const void *key, size_t key_size,
                                uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct table_entry *entry = &table->entries[i & (table->capacity - 1)];
        if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
                            (key_size == 0 || memcmp(entry->key, key, key_size) == 0)))
            return entry;
    }
}

static void grow(struct arena *arena, struct table *table)
{
    struct table old = *table;
    table->capacity = MAX(old.capacity * 2, 16);
    table->entries = NEW_ARRAY(arena, struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct table_entry *entry = &old.entries[i];
        if (entry->key)
            *find(table, entry->key, entry->key_size, entry->hash) = *entry;
    }
}

void *table_get(const struct table *table, const void *key, size_t key_size)
{
    return table->count ? find(table, key, key_size, hash_bytes(key, key_size))->value : NULL;
}

void *table_get_text(const struct table *table, const char *key)
{
    return table_get(table, key, strlen(key));
}

struct table_entry *table_slot(struct arena *arena, struct table *table, const void *key,
                               size_t key_size)
{
    if (table->count * 2 >= table->capacity)
        grow(arena, table);
    uint64_t hash = hash_bytes(key, key_size);
    struct table_entry *entry = find(table, key, key_size, hash);
    if (!entry->key) {
        *entry = (struct table_entry){ arena_strndup(arena, key, key_size), key_size, hash, NULL };
        table->count++;
    }
    return entry;
}

void table_put_text(struct arena *arena, struct table *table, const char *key, void *value)
{
    table_slot(arena, table, key, strlen(key))->value = value;
}
