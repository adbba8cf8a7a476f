#include "consumer/histogram.h"

#include "consumer/escape.h"

#define LABEL_WIDTH 16
#define BAR_WIDTH 40
#define COUNT_WIDTH 9
#define PACKED_LABEL_WIDTH 8
#define PACKED_LEVELS 8
#define LOWEST_BLOCK 0x2581
/* Under aggzoom, how much of the room the greatest count fills. */
#define ZOOMED_SHARE 0.95L

static long double magnitude_of(int64_t count)
{
    return count < 0 ? -(long double)count : (long double)count;
}

void bar_scale_add(struct bar_scale *scale, int64_t count)
{
    scale->total += magnitude_of(count);
    scale->greatest = MAX(scale->greatest, magnitude_of(count));
    scale->has_positive = scale->has_positive || count > 0;
    scale->has_negative = scale->has_negative || count < 0;
}

static struct bar_scale scale_of(const uint64_t *words, struct bucket_range range)
{
    struct bar_scale scale = { 0 };
    for (size_t i = range.first; i < range.end; i++)
        bar_scale_add(&scale, (int64_t)words[i]);
    return scale;
}

static size_t bar_length(const struct pen *pen, const struct bar_scale *scale, int64_t count,
                         size_t room)
{
    if (!count)
        return 0;
    long double whole = pen->namer.options->aggzoom ? scale->greatest / ZOOMED_SHARE : scale->total;
    return (size_t)(magnitude_of(count) * (long double)room / whole + 0.5L);
}

void histogram_heading(struct pen *pen)
{
    put_text(pen->out, "  ------------- Distribution ------------- count    \n");
}

void histogram_bar(struct pen *pen, const struct statistic *statistic,
                   const struct bar_scale *scale, int64_t count)
{
    struct chars *out = pen->out;
    size_t left_room = 0;
    if (scale->has_negative)
        left_room = scale->has_positive ? BAR_WIDTH / 2 : BAR_WIDTH;
    size_t right_room = BAR_WIDTH - left_room;

    put_char(out, ' ');
    size_t start = out->length;
    put_repeated(out, '@', bar_length(pen, scale, MIN(count, 0), left_room));
    align_right(out, start, left_room);
    put_char(out, '|');
    put_repeated(out, '@', bar_length(pen, scale, MAX(count, 0), right_room));
    align_left(out, start, BAR_WIDTH + 1);

    put_char(out, ' ');
    start = out->length;
    put_signed(out, statistic_normalize(statistic, count));
    align_left(out, start, COUNT_WIDTH);
    put_char(out, '\n');
}

static void put_label(struct chars *out, const struct statistic *statistic, size_t bucket)
{
    enum aggregating_function function = statistic->aggregation->function;
    int64_t value = statistic->bucket_values[bucket];
    if (function != AGG_QUANTIZE && bucket == statistic->word_count - 1) {
        put_text(out, ">= ");
    } else if (function == AGG_LQUANTIZE && bucket == 0) {
        put_text(out, "< ");
        value = statistic->aggregation->low;
    } else if (function == AGG_LLQUANTIZE && bucket == 0) {
        put_text(out, "<= ");
    } else if (function == AGG_LLQUANTIZE && value == 0) {
        put_text(out, "abs() < ");
        value = statistic->bucket_values[bucket + 1];
    }
    put_signed(out, value);
}

void bucket_range_add(struct bucket_range *range, const struct statistic *statistic,
                      const uint64_t *words)
{
    for (size_t i = 0; i < statistic->word_count; i++) {
        if (!words[i])
            continue;
        range->first = range->end ? MIN(range->first, i) : i;
        range->end = MAX(range->end, i + 1);
    }
}

/* Adds an empty bucket at each end. An empty histogram shows three, around zero if it can. */
static struct bucket_range shown_range(const struct statistic *statistic, struct bucket_range range)
{
    if (!range.end) {
        bool is_linear = statistic->aggregation->function == AGG_LQUANTIZE;
        range.first = is_linear ? 1 : statistic->word_count / 2;
        range.end = range.first + 1;
    }
    return (struct bucket_range){ range.first - (range.first > 0),
                                  MIN(range.end + 1, statistic->word_count) };
}

void histogram_print(struct pen *pen, const struct statistic *statistic, const uint64_t *words)
{
    struct bucket_range range = { 0 };
    bucket_range_add(&range, statistic, words);
    range = shown_range(statistic, range);
    struct bar_scale scale = scale_of(words, range);

    put_text(pen->out, "\n           value");
    histogram_heading(pen);
    for (size_t i = range.first; i < range.end; i++) {
        size_t start = pen->out->length;
        put_label(pen->out, statistic, i);
        align_right(pen->out, start, LABEL_WIDTH);
        histogram_bar(pen, statistic, &scale, (int64_t)words[i]);
    }
}

static size_t packed_label_width(struct pen *pen, const struct statistic *statistic, size_t bucket)
{
    pen->scratch.length = 0;
    put_label(&pen->scratch, statistic, bucket);
    return MAX(pen->scratch.length, PACKED_LABEL_WIDTH);
}

void histogram_packed_heading(struct pen *pen, const struct statistic *statistic,
                              struct bucket_range range)
{
    struct chars *out = pen->out;
    range = shown_range(statistic, range);
    put_char(out, ' ');
    size_t start = out->length;
    put_text(out, "min");
    align_right(out, start, packed_label_width(pen, statistic, range.first));
    put_text(out, " .");
    put_repeated(out, '-', range.end - range.first);
    put_text(out, ". ");
    start = out->length;
    put_text(out, "max");
    align_left(out, start, packed_label_width(pen, statistic, range.end - 1));
    put_text(out, " | count\n");
}

/* The environment is asked directly, since loading a locale costs more than the whole run may. */
static bool terminal_takes_utf8(void)
{
    static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && locale[0])
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

static void put_packed_buckets(struct pen *pen, const uint64_t *words, struct bucket_range range)
{
    struct bar_scale scale = scale_of(words, range);
    bool uses_blocks = terminal_takes_utf8();
    for (size_t i = range.first; i < range.end; i++) {
        int64_t count = (int64_t)words[i];
        size_t level = bar_length(pen, &scale, count, PACKED_LEVELS - 1);
        if (count <= 0)
            put_char(pen->out, count ? '-' : ' ');
        else if (uses_blocks)
            put_utf8(pen->out, LOWEST_BLOCK + level);
        else
            put_char(pen->out, "__xxxxXX"[level]);
    }
}

void histogram_packed(struct pen *pen, const struct statistic *statistic, const uint64_t *words,
                      struct bucket_range range)
{
    struct chars *out = pen->out;
    range = shown_range(statistic, range);
    put_char(out, ' ');
    size_t start = out->length;
    put_label(out, statistic, range.first);
    align_right(out, start, PACKED_LABEL_WIDTH);
    put_text(out, " :");
    put_packed_buckets(pen, words, range);
    put_text(out, ": ");
    start = out->length;
    put_label(out, statistic, range.end - 1);
    align_left(out, start, PACKED_LABEL_WIDTH);

    uint64_t total = 0;
    for (size_t i = range.first; i < range.end; i++)
        total += words[i];
    put_text(out, " | ");
    put_signed(out, statistic_normalize(statistic, (int64_t)total));
    put_char(out, '\n');
}
