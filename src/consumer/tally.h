/* The consumer's own table of one aggregation: a row for each key. */
#pragma once

#include "consumer/key.h"
#include "consumer/statistic.h"

struct tally_row {
    struct key key; /* its bytes follow the words */
    uint64_t hash;
    uint64_t words[];
};

struct tally {
    struct statistic statistic;
    uint64_t *zero_words; /* the value of a key that is absent */
    bool was_printed;
    struct tally_row **slots; /* a hash table; NULL where there is no row */
    size_t row_count, slot_count;
};

void tally_init(struct tally *tally, const struct aggregation *aggregation);
void tally_free(struct tally *tally);

/* NULL if the key is absent. */
struct tally_row *tally_find(const struct tally *tally, struct key key);

/* Merges a value that a clause stored into the key's row, which is made if need be. */
void tally_add(struct tally *tally, struct key key, const uint8_t *stored);

/* Zeroes the values and keeps the keys. */
void tally_clear(struct tally *tally);

/* Frees the row, which must be one of this tally's. */
void tally_remove(struct tally *tally, struct tally_row *row);
void tally_remove_all(struct tally *tally);
