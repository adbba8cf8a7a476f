/* All of a program's aggregations: moves what clauses have stored into the tallies. */
#pragma once

#include "consumer/halves.h"
#include "consumer/tally.h"

struct totals {
    const struct schema *schema;
    struct namer namer;
    struct buffer_set buffers;
    struct tally *tallies; /* by aggregation index */
    size_t count;
    uint64_t moved_at_ns, last_asker_ns;
    uint64_t malformed; /* entries skipped; the caller reports and resets it */
    uint64_t *words;    /* room for any one value */
    struct value_list key_values;
    struct chars key_storage;
};

void totals_init(struct totals *totals, const struct schema *schema,
                 const struct shared_memory *memory, struct namer namer);
void totals_free(struct totals *totals);

void totals_move(struct totals *totals, enum taking taking);

/* Moves, unless the tallies already hold all that was stored up to the firing at this time. */
void totals_catch_up(struct totals *totals, uint64_t firing_ns);

/* Keeps the `keep` rows with the greatest values, or if it is negative those with the least. */
void totals_truncate(struct tally *tally, int64_t keep);
