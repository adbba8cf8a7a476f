/*
 * Maps. A table is chained, and finding takes no lock: a search that fails is made again if an
 * element left its bucket meanwhile. The tracer runs this on memory that the process can scribble
 * on, so every number is bounded and every loop ends.
 */
#include "inject/resident/internal.h"

#define ONLY_IF_ABSENT 1 /* BPF_NOEXIST */
#define MOST_RACES 1000
#define LOCK_IS_STUCK 0x80000000U

static inline struct table_head *head_of(const struct native_map *map)
{
    return (void *)map->values;
}

static inline struct table_bucket *bucket_for(const struct native_map *map, const uint64_t *key)
{
    uint64_t hash = 0;
    for (uint32_t i = 0; i < map->key_size / sizeof(*key); i++)
        hash = hash_word(hash, key[i]);
    return (struct table_bucket *)(head_of(map) + 1) + (hash & (map->bucket_count - 1));
}

static inline uint64_t *key_of(struct table_element *element)
{
    return (uint64_t *)(element + 1);
}

static inline void *value_of(const struct native_map *map, struct table_element *element)
{
    return (uint8_t *)(element + 1) + map->key_size;
}

/* Gives the element, and the link that leads to it. */
static inline struct table_element *search(const struct native_map *map,
                                           struct table_bucket *bucket, const uint64_t *key,
                                           uint32_t **link)
{
    *link = &bucket->first;
    for (uint32_t steps = 0; steps < map->entries; steps++) {
        struct table_element *element = table_element_at(map, LOAD(**link));
        if (!element)
            break;
        uint64_t difference = 0;
        for (uint32_t i = 0; i < map->key_size / sizeof(*key) && !difference; i++)
            difference = key_of(element)[i] ^ key[i];
        if (!difference)
            return element;
        *link = &element->next;
    }
    return NULL;
}

/* Fails in a signal handler whose own thread holds it. A holder that has gone is awaited once. */
static bool lock(const struct resident *resident, struct table_bucket *bucket)
{
    uint32_t self = own_tid(resident) + 1;
    uint64_t since_ns = 0;
    while (!SWAP_IF(bucket->lock, 0, self)) {
        uint32_t holder = LOAD(bucket->lock);
        if (holder == self || holder & LOCK_IS_STUCK)
            return false;
        if (holder && !give_way(resident, &since_ns)) {
            SWAP_IF(bucket->lock, holder, holder | LOCK_IS_STUCK);
            return false;
        }
    }
    return true;
}

static inline uint64_t next_free_word(uint64_t word, uint32_t number)
{
    return ((word >> 32) + 1) << 32 | number;
}

/* Gives a number that is out of range if there is no room. */
static uint32_t take_element(const struct native_map *map)
{
    struct table_head *head = head_of(map);
    for (int race = 0; race < MOST_RACES; race++) {
        uint64_t word = LOAD(head->free);
        const struct table_element *element = table_element_at(map, (uint32_t)word);
        if (!element)
            break;
        if (SWAP_IF(head->free, word, next_free_word(word, LOAD(element->next))))
            return (uint32_t)word;
    }
    return LOAD(head->used) < map->entries ? (uint32_t)__sync_add_and_fetch(&head->used, 1) : 0;
}

static void free_element(const struct native_map *map, struct table_element *element,
                         uint32_t number)
{
    for (int race = 0; race < MOST_RACES; race++) {
        uint64_t word = LOAD(head_of(map)->free);
        STORE(element->next, (uint32_t)word);
        if (SWAP_IF(head_of(map)->free, word, next_free_word(word, number)))
            return;
    }
}

/* In these, a is the map and b points to the key. */

HELPER(find)
{
    const struct native_map *map = pointer_at(a);
    if (!map->bucket_count) {
        uint64_t index = *(const uint32_t *)pointer_at(b);
        return index < map->entries ? (uintptr_t)map->values + index * map->value_size : 0;
    }
    struct table_bucket *bucket = bucket_for(map, pointer_at(b));
    for (int race = 0; race < MOST_RACES; race++) {
        uint64_t removals = LOAD(bucket->removals);
        uint32_t *link;
        struct table_element *element = search(map, bucket, pointer_at(b), &link);
        if (LOAD(bucket->removals) == removals)
            return element ? (uintptr_t)value_of(map, element) : 0;
    }
    return 0;
}

/* c points to the value, and d has the kernel's flags. */
HELPER(put)
{
    const struct native_map *map = pointer_at(a);
    struct table_bucket *bucket = bucket_for(map, pointer_at(b));
    if (!lock(firing->resident, bucket))
        return (uint64_t)-EBUSY;
    uint32_t *link;
    struct table_element *element = search(map, bucket, pointer_at(b), &link);
    int64_t result = 0;
    if (element && d == ONLY_IF_ABSENT) {
        result = -EEXIST;
    } else if (element) {
        copy_bytes(value_of(map, element), pointer_at(c), map->value_size);
    } else {
        uint32_t number = take_element(map);
        element = table_element_at(map, number);
        result = element ? 0 : -E2BIG;
        if (element) {
            copy_bytes(key_of(element), pointer_at(b), map->key_size);
            copy_bytes(value_of(map, element), pointer_at(c), map->value_size);
            STORE(element->next, bucket->first);
            STORE(bucket->first, number);
        }
    }
    STORE(bucket->lock, 0);
    return (uint64_t)result;
}

HELPER(remove)
{
    const struct native_map *map = pointer_at(a);
    struct table_bucket *bucket = bucket_for(map, pointer_at(b));
    if (!LOAD(bucket->first))
        return (uint64_t)-ENOENT;
    if (!lock(firing->resident, bucket)) {
        const struct native_map *cpus = &firing->resident->maps[MAP_cpus];
        __sync_fetch_and_add(&((struct cpu_state *)cpus->values)->drops[DROP_VARIABLE], 1);
        return (uint64_t)-EBUSY;
    }
    uint32_t *link;
    struct table_element *element = search(map, bucket, pointer_at(b), &link);
    if (element) {
        uint32_t number = *link;
        STORE(*link, element->next);
        STORE(bucket->removals, bucket->removals + 1);
        free_element(map, element, number);
    }
    STORE(bucket->lock, 0);
    return element ? 0 : (uint64_t)-ENOENT;
}
