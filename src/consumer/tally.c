#include "consumer/tally.h"

#include "base/table.h"

void tally_init(struct tally *tally, const struct aggregation *aggregation)
{
    *tally = (struct tally){ 0 };
    statistic_init(&tally->statistic, aggregation);
    tally->zero_words = must_calloc(tally->statistic.word_count, sizeof(uint64_t));
}

void tally_free(struct tally *tally)
{
    tally_remove_all(tally);
    statistic_free(&tally->statistic);
    free(tally->zero_words);
}

/* The slot that holds the key, or else the free one where it belongs. */
static size_t find_slot(const struct tally *tally, struct key key, uint64_t hash)
{
    size_t mask = tally->slot_count - 1;
    for (size_t slot = hash & mask;; slot = (slot + 1) & mask) {
        const struct tally_row *row = tally->slots[slot];
        if (!row || (row->hash == hash && row->key.size == key.size &&
                     memcmp(row->key.bytes, key.bytes, key.size) == 0))
            return slot;
    }
}

static void place(struct tally *tally, struct tally_row *row)
{
    tally->slots[find_slot(tally, row->key, row->hash)] = row;
}

static void grow(struct tally *tally)
{
    struct tally_row **old_slots = tally->slots;
    size_t old_count = tally->slot_count;
    tally->slot_count = MAX(old_count * 2, 16);
    tally->slots = must_calloc(tally->slot_count, sizeof(struct tally_row *));
    for (size_t i = 0; i < old_count; i++)
        if (old_slots[i])
            place(tally, old_slots[i]);
    free(old_slots);
}

struct tally_row *tally_find(const struct tally *tally, struct key key)
{
    if (!tally->row_count)
        return NULL;
    return tally->slots[find_slot(tally, key, hash_bytes(key.bytes, key.size))];
}

static struct tally_row *new_row(size_t word_count, struct key key, uint64_t hash)
{
    struct tally_row *row = must_calloc(1, sizeof(*row) + word_count * sizeof(uint64_t) + key.size);
    row->key.bytes = memcpy(row->words + word_count, key.bytes, key.size);
    row->key.size = key.size;
    row->hash = hash;
    return row;
}

void tally_add(struct tally *tally, struct key key, const uint8_t *stored)
{
    if (tally->row_count * 2 >= tally->slot_count)
        grow(tally);
    uint64_t hash = hash_bytes(key.bytes, key.size);
    struct tally_row **slot = &tally->slots[find_slot(tally, key, hash)];
    if (!*slot) {
        *slot = new_row(tally->statistic.word_count, key, hash);
        tally->row_count++;
    }
    (*slot)->key.traced_parts |= key.traced_parts;
    statistic_merge(&tally->statistic, (*slot)->words, stored);
}

void tally_clear(struct tally *tally)
{
    for (size_t i = 0; i < tally->slot_count; i++)
        if (tally->slots[i])
            memset(tally->slots[i]->words, 0, tally->statistic.word_count * sizeof(uint64_t));
}

void tally_remove(struct tally *tally, struct tally_row *row)
{
    size_t mask = tally->slot_count - 1;
    size_t slot = find_slot(tally, row->key, row->hash);
    tally->slots[slot] = NULL;
    tally->row_count--;
    free(row);

    /* The gap would hide the rows that had to go past it. */
    for (slot = (slot + 1) & mask; tally->slots[slot]; slot = (slot + 1) & mask) {
        struct tally_row *displaced = tally->slots[slot];
        tally->slots[slot] = NULL;
        place(tally, displaced);
    }
}

void tally_remove_all(struct tally *tally)
{
    for (size_t i = 0; i < tally->slot_count; i++)
        free(tally->slots[i]);
    free(tally->slots);
    tally->slots = NULL;
    tally->row_count = tally->slot_count = 0;
}
