/* A hash table from byte strings to pointers, held in an arena. Nothing is ever removed. */
#pragma once

#include "base/arena.h"

struct table_entry {
    const void *key; /* the table's own copy, NUL-terminated; NULL in an unused entry */
    size_t key_size;
    uint64_t hash;
    void *value;
};

/* A zeroed struct is an empty table. To visit it, walk entries[0..capacity). */
struct table {
    struct table_entry *entries;
    size_t count, capacity;
};

uint64_t hash_bytes(const void *bytes, size_t size);

/* NULL if the key is absent. */
void *table_get(const struct table *table, const void *key, size_t key_size);
void *table_get_text(const struct table *table, const char *key);

/* Finds the key's entry, adding one with a NULL value if needed. Valid until the next addition. */
struct table_entry *table_slot(struct arena *arena, struct table *table, const void *key,
                               size_t key_size);
void table_put_text(struct arena *arena, struct table *table, const char *key, void *value);
