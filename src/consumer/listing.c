#include "consumer/listing.h"

struct sorting {
    const struct listing *listing;
    struct sort_order order;
};

static bool is_listed_already(const struct listing *listing, size_t column, struct key key)
{
    for (size_t earlier = 0; earlier < column; earlier++)
        if (tally_find(listing->columns[earlier], key))
            return true;
    return false;
}

static void add_row(struct listing *listing, size_t found_in, const struct tally_row *found)
{
    struct listing_row *row = &listing->rows[listing->row_count];
    row->key = found->key;
    row->cells = listing->cells + listing->row_count * listing->column_count;
    listing->row_count++;
    for (size_t column = 0; column < listing->column_count; column++) {
        const struct tally *tally = listing->columns[column];
        const struct tally_row *own = column == found_in ? found : tally_find(tally, found->key);
        const uint64_t *words = own ? own->words : tally->zero_words;
        row->cells[column] =
            (struct listing_cell){ words, statistic_rank(&tally->statistic, words) };
        if (own)
            row->key.traced_parts |= own->key.traced_parts;
    }
}

static int compare_ranks(const struct rank *a, const struct rank *b)
{
    if (a->weight < b->weight)
        return -1;
    if (a->weight > b->weight)
        return 1;
    return (a->tie_break > b->tie_break) - (a->tie_break < b->tie_break);
}

static int compare_values(const struct listing_row *a, const struct listing_row *b,
                          const struct sorting *sorting)
{
    size_t count = sorting->listing->column_count;
    size_t first = sorting->order.first_column < count ? sorting->order.first_column : 0;
    int order = compare_ranks(&a->cells[first].rank, &b->cells[first].rank);
    for (size_t column = 0; !order && column < count; column++)
        order = compare_ranks(&a->cells[column].rank, &b->cells[column].rank);
    return order;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct listing_row *a = sorting->order.is_reversed ? right : left;
    const struct listing_row *b = sorting->order.is_reversed ? left : right;
    int order = sorting->order.by_key ? 0 : compare_values(a, b, sorting);
    if (order)
        return order;
    return key_compare(listing_aggregation(sorting->listing), a->key, b->key,
                       sorting->order.first_key);
}

struct listing listing_make(struct tally *const *columns, size_t column_count,
                            struct sort_order order)
{
    size_t most_rows = 0;
    for (size_t column = 0; column < column_count; column++)
        most_rows += columns[column]->row_count;
    struct listing listing = {
        .columns = columns,
        .column_count = column_count,
        .rows = must_calloc(most_rows, sizeof(struct listing_row)),
        .cells = must_calloc(most_rows * column_count, sizeof(struct listing_cell)),
    };
    for (size_t column = 0; column < column_count; column++) {
        for (size_t slot = 0; slot < columns[column]->slot_count; slot++) {
            const struct tally_row *row = columns[column]->slots[slot];
            if (row && !is_listed_already(&listing, column, row->key))
                add_row(&listing, column, row);
        }
    }
    struct sorting sorting = { &listing, order };
    qsort_r(listing.rows, listing.row_count, sizeof(*listing.rows), compare_rows, &sorting);
    return listing;
}

void listing_free(struct listing *listing)
{
    free(listing->rows);
    free(listing->cells);
}
