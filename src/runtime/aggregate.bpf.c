/* The slow half of updating an aggregation: long keys, collisions and new entries. */
#include "runtime/platform.h"

/* Past this, a second entry for the same key is cheaper than walking on. */
#define LONGEST_CHAIN 64

INLINE uint8_t *find_half(uint64_t half_index)
{
    uint32_t key = (uint32_t)half_index;
    return map_find(MAP(aggregations), &key);
}

struct hashing {
    uint64_t next, end, hash;
};

INLINE bool hashing_step(struct scratch *scratch, struct hashing *state)
{
    state->hash = hash_word(state->hash, *word_at(scratch, state->next));
    state->next += sizeof(uint64_t);
    return state->next >= state->end;
}
DEFINE_LOOP(hashing, 8)

struct matching {
    uint64_t half_index, key, size; /* the size includes the word with the shape */
    uint64_t entry, matched, steps_left;
};

INLINE bool matching_step(struct scratch *scratch, struct matching *state)
{
    uint8_t *half = find_half(state->half_index);
    if (!half || !state->entry)
        return true;
    uint64_t end = SETTING(entries_end);
    uint64_t offset = state->entry + offsetof(struct aggregation_entry, shape) + state->matched;
    if (*(uint64_t *)(half + at_most(offset, end)) ==
        *word_at(scratch, state->key + state->matched)) {
        state->matched += sizeof(uint64_t);
        return state->matched >= state->size;
    }
    const struct aggregation_entry *entry = (void *)(half + at_most(state->entry, end));
    state->entry = --state->steps_left ? entry->next : 0;
    state->matched = 0;
    return false;
}
DEFINE_LOOP(matching, 6)

/*
 * `key` is the offset of an entry's last two header fields, followed by its key. `hash` covers the
 * same bytes, or is 0. Gives the entry's offset in the half, or 0 with the drop counted.
 */
ROUTINE rt_find_entry(struct scratch *scratch, uint64_t key, uint64_t half_index, uint64_t hash,
                      uint64_t value_size)
{
    uint8_t *half = find_half(half_index);
    if (!scratch || !half)
        return 0;
    uint64_t key_size = sizeof(uint64_t) + (*word_at(scratch, key) >> 32);
    if (!hash) {
        *hashing_state(scratch) = (struct hashing){ key, key + key_size, 0 };
        hashing_run(scratch);
        hash = hashing_state(scratch)->hash;
    }
    uint32_t *head = (uint32_t *)(half + SETTING(index_offset)) + masked(hash, SETTING(index_mask));
    *matching_state(scratch) =
        (struct matching){ half_index, key, key_size, *head, 0, LONGEST_CHAIN };
    matching_run(scratch);
    if (matching_state(scratch)->entry)
        return matching_state(scratch)->entry;

    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return 0;
    uint64_t size = offsetof(struct aggregation_entry, shape) + key_size + value_size;
    uint64_t capacity = SETTING(entries_capacity);
    uint64_t used =
        __sync_fetch_and_add(&cpu->buffers[BUFFER_AGGREGATIONS].used[masked(half_index, 1)], size);
    if (used < capacity / 4 && used + size >= capacity / 4)
        wake_consumer();
    if (used + size > capacity) {
        __sync_fetch_and_add(&cpu->drops[DROP_AGGREGATION], 1);
        return 0;
    }
    uint64_t offset = SETTING(entries_offset) + used;
    struct aggregation_entry *entry = (void *)(half + at_most(offset, SETTING(entries_end)));
    read_kernel(&entry->shape, at_most(key_size, SETTING(largest_entry)),
                address_of(scratch) + key);
    entry->size = (uint32_t)size;
    entry->next = *head;
    __asm__ volatile("" ::: "memory");
    *head = (uint32_t)offset;
    return offset;
}

/* Only probes that interrupt this one on its own CPU can get in between. */
#define MOST_RACES 8

/* Makes a word of an aggregation's value at least `value`. */
ROUTINE rt_raise_word(struct scratch *scratch, uint64_t half_index, uint64_t offset, uint64_t value)
{
    uint8_t *half = find_half(half_index);
    if (!scratch || !half)
        return 0;
    uint64_t *word = (uint64_t *)(half + masked(at_most(offset, SETTING(entries_end)), ~7ULL));
#pragma nounroll
    for (int race = 0; race < MOST_RACES; race++) {
        uint64_t seen = *(volatile uint64_t *)word;
        if (seen >= value || __sync_val_compare_and_swap(word, seen, value) == seen)
            return 0;
    }
    count_drop(DROP_AGGREGATION);
    return 0;
}
