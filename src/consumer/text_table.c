/* Aggregations as text. */
#include "consumer/convert.h"
#include "consumer/histogram.h"
#include "consumer/text.h"

#define CHART_KEY_WIDTH 16

static const struct column_widths table_widths = {
    .signed_by_size = { 3, 5, 8, 16 },
    .unsigned_by_size = { 3, 5, 8, 16 },
    .text = 50,
};

static void decode_keys(struct text *text, const struct listing *listing, size_t row)
{
    key_decode(&text->keys, listing_aggregation(listing), listing->rows[row].key);
}

static void print_plain_row(struct text *text, const struct listing *listing, size_t row)
{
    decode_keys(text, listing, row);
    for (size_t i = 0; i < text->keys.count; i++)
        pen_column(&text->pen, &text->keys.items[i], &table_widths);
    for (size_t column = 0; column < listing->column_count; column++) {
        const struct statistic *statistic = &listing->columns[column]->statistic;
        const uint64_t *words = listing->rows[row].cells[column].words;
        if (statistic_is_histogram(statistic)) {
            histogram_print(&text->pen, statistic, words);
        } else {
            struct value result = value_from_int64(statistic_result(statistic, words));
            pen_column(&text->pen, &result, &table_widths);
        }
    }
    put_char(text->pen.out, '\n');
}

/* Finds the width of each key's column in a chart. False if some key does not fit on a line. */
static bool measure_keys(struct text *text, const struct listing *listing, size_t *widths)
{
    struct chars *out = text->pen.out;
    for (size_t row = 0; row < listing->row_count; row++) {
        decode_keys(text, listing, row);
        for (size_t i = 0; i < text->keys.count; i++) {
            if (pen_needs_lines(&text->keys.items[i]))
                return false;
            size_t start = out->length;
            pen_value(&text->pen, &text->keys.items[i]);
            widths[i] = MAX(widths[i], MAX(out->length - start, CHART_KEY_WIDTH));
            out->length = start;
        }
    }
    return true;
}

static void print_chart_key_heading(struct text *text, const struct listing *listing,
                                    const size_t *widths)
{
    struct chars *out = text->pen.out;
    put_char(out, '\n');
    for (size_t i = 0; i < listing_aggregation(listing)->keys.count; i++) {
        size_t start = out->length;
        put_text(out, "key");
        align_right(out, start, widths[i] + 1);
    }
}

static void print_chart_keys(struct text *text, const struct listing *listing, size_t row,
                             const size_t *widths)
{
    decode_keys(text, listing, row);
    for (size_t i = 0; i < text->keys.count; i++) {
        size_t start = text->pen.out->length;
        pen_value(&text->pen, &text->keys.items[i]);
        align_right(text->pen.out, start, widths[i] + 1);
    }
}

/* For agghist: the whole aggregation is one histogram, with a bar for each key. */
static void print_bars(struct text *text, const struct listing *listing, const size_t *widths)
{
    const struct statistic *statistic = &listing->columns[0]->statistic;
    struct bar_scale scale = { 0 };
    for (size_t row = 0; row < listing->row_count; row++)
        bar_scale_add(&scale, (int64_t)listing->rows[row].cells[0].rank.weight);

    print_chart_key_heading(text, listing, widths);
    histogram_heading(&text->pen);
    for (size_t row = 0; row < listing->row_count; row++) {
        print_chart_keys(text, listing, row, widths);
        histogram_bar(&text->pen, statistic, &scale,
                      (int64_t)listing->rows[row].cells[0].rank.weight);
        output_flush_if_full(text->output);
    }
}

static void print_packed(struct text *text, const struct listing *listing, const size_t *widths)
{
    const struct statistic *statistic = &listing->columns[0]->statistic;
    struct bucket_range range = { 0 };
    for (size_t row = 0; row < listing->row_count; row++)
        bucket_range_add(&range, statistic, listing->rows[row].cells[0].words);

    print_chart_key_heading(text, listing, widths);
    histogram_packed_heading(&text->pen, statistic, range);
    for (size_t row = 0; row < listing->row_count; row++) {
        print_chart_keys(text, listing, row, widths);
        histogram_packed(&text->pen, statistic, listing->rows[row].cells[0].words, range);
        output_flush_if_full(text->output);
    }
}

/* False if the options ask for no chart, or the listing does not suit one. */
static bool print_chart(struct text *text, const struct listing *listing)
{
    const struct options *options = text->pen.namer.options;
    const struct aggregation *aggregation = listing_aggregation(listing);
    bool packs = options->aggpack && statistic_is_histogram(&listing->columns[0]->statistic);
    bool has_bars = options->agghist &&
                    (aggregation->function == AGG_COUNT || aggregation->function == AGG_SUM);
    if ((!packs && !has_bars) || listing->column_count != 1 || !listing->row_count)
        return false;

    AUTO_FREE size_t *widths = must_calloc(aggregation->keys.count, sizeof(*widths));
    if (!measure_keys(text, listing, widths))
        return false;
    if (packs)
        print_packed(text, listing, widths);
    else
        print_bars(text, listing, widths);
    return true;
}

void text_aggregation(struct printer *printer, const struct listing *listing)
{
    struct text *text = (struct text *)printer;
    if (print_chart(text, listing))
        return;
    for (size_t row = 0; row < listing->row_count; row++) {
        print_plain_row(text, listing, row);
        output_flush_if_full(text->output);
    }
}

void text_printa(struct printer *printer, const struct format *format,
                 const struct listing *listing)
{
    struct text *text = (struct text *)printer;
    if (!format) {
        put_char(text->pen.out, '\n');
        text_aggregation(printer, listing);
        return;
    }
    for (size_t row = 0; row < listing->row_count; row++) {
        decode_keys(text, listing, row);
        struct format_arguments arguments = {
            .values = text->keys.items,
            .count = text->keys.count,
            .listing = listing,
            .row = &listing->rows[row],
        };
        convert_format(&text->pen, format, &arguments);
        output_flush_if_full(text->output);
    }
}
