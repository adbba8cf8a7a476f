/* The rows of one or more aggregations, joined on their keys and sorted, ready to be shown. */
#pragma once

#include "consumer/tally.h"

struct listing_cell {
    const uint64_t *words; /* zeros if this aggregation lacks the key */
    struct rank rank;
};

struct listing_row {
    struct key key;
    struct listing_cell *cells; /* one for each column */
};

/* It borrows from the tallies, and is good until one of them changes. */
struct listing {
    struct tally *const *columns;
    size_t column_count;
    struct listing_row *rows;
    size_t row_count;
    struct listing_cell *cells;
};

/* A zeroed struct is the default: rising by the first value, then by key. */
struct sort_order {
    bool by_key, is_reversed;
    uint64_t first_column, first_key;
};

/* There is at least one column, and all have keys of the same kinds. */
struct listing listing_make(struct tally *const *columns, size_t column_count,
                            struct sort_order order);
void listing_free(struct listing *listing);

/* The aggregation that gives the types of the keys. */
static inline const struct aggregation *listing_aggregation(const struct listing *listing)
{
    return listing->columns[0]->statistic.aggregation;
}
