#include "consumer/statistic.h"

#include "base/reader.h"
#include "runtime/layout.h"

__extension__ typedef unsigned __int128 uint128;

/* Places in a value's words. */
enum {
    UPDATES,
    SUM,
    EXTREME = SUM,
    SUM_HIGH,
    SQUARES,
    SQUARES_HIGH
};

static void fill_quantize(int64_t *values)
{
    for (int n = 1; n <= QUANTIZE_ZERO; n++) {
        values[QUANTIZE_ZERO + n] = INT64_C(1) << (n - 1);
        values[QUANTIZE_ZERO - n] = -values[QUANTIZE_ZERO + n];
    }
}

static void fill_lquantize(int64_t *values, size_t count, const struct aggregation *aggregation)
{
    values[0] = aggregation->low - (aggregation->low > INT64_MIN);
    for (size_t i = 1; i < count - 1; i++)
        values[i] = (int64_t)((uint64_t)aggregation->low + (i - 1) * (uint64_t)aggregation->step);
    values[count - 1] = aggregation->high;
}

static void fill_llquantize(int64_t *values, size_t count, const struct aggregation *aggregation)
{
    size_t middle = count / 2;
    llquantize_bounds(aggregation, values + middle + 1);
    for (size_t n = 1; n <= middle; n++)
        values[middle - n] = -values[middle + n];
}

void statistic_init(struct statistic *statistic, const struct aggregation *aggregation)
{
    size_t count = aggregation_value_words(aggregation);
    *statistic =
        (struct statistic){ .aggregation = aggregation, .word_count = count, .divisor = 1 };
    enum aggregating_function function = aggregation->function;
    if (function != AGG_QUANTIZE && function != AGG_LQUANTIZE && function != AGG_LLQUANTIZE)
        return;

    statistic->bucket_values = must_calloc(count, sizeof(int64_t));
    if (function == AGG_QUANTIZE)
        fill_quantize(statistic->bucket_values);
    else if (function == AGG_LQUANTIZE)
        fill_lquantize(statistic->bucket_values, count, aggregation);
    else
        fill_llquantize(statistic->bucket_values, count, aggregation);
}

void statistic_free(struct statistic *statistic)
{
    free(statistic->bucket_values);
}

const char *statistic_name(const struct statistic *statistic)
{
    static const char *const names[] = {
        [AGG_COUNT] = "count",
        [AGG_SUM] = "sum",
        [AGG_AVG] = "avg",
        [AGG_MIN] = "min",
        [AGG_MAX] = "max",
        [AGG_STDDEV] = "stddev",
        [AGG_QUANTIZE] = "quantize",
        [AGG_LQUANTIZE] = "lquantize",
        [AGG_LLQUANTIZE] = "llquantize",
    };
    return names[statistic->aggregation->function];
}

void statistic_merge(const struct statistic *statistic, uint64_t *words, const uint8_t *stored)
{
    enum aggregating_function function = statistic->aggregation->function;
    struct reader reader = { .at = stored, .left = statistic->word_count * sizeof(uint64_t) };
    for (size_t i = 0; i < statistic->word_count; i++) {
        uint64_t word = read_le(&reader, sizeof(word));
        if ((function == AGG_MIN || function == AGG_MAX) && i == EXTREME) {
            words[i] = MAX(words[i], word);
            continue;
        }
        words[i] += word;
        if (function == AGG_STDDEV && (i == SUM || i == SQUARES) && words[i] < word)
            words[i + 1]++;
    }
}

static uint64_t square_root(uint128 square)
{
    uint64_t root = 0;
    for (uint64_t bit = SIGN_BIT; bit; bit >>= 1)
        if ((uint128)(root | bit) * (root | bit) <= square)
            root |= bit;
    return root;
}

/*
 * The variance is (squares - sum^2 / n) / n. With sum = q * n + r, sum^2 / n is q * (sum + r) +
 * r^2 / n, which needs no more than 128 bits. Rounding the mean first would be far off for values
 * that are large and close together.
 */
static int64_t standard_deviation(const uint64_t *words)
{
    uint64_t n = words[UPDATES];
    uint128 sum = (uint128)words[SUM_HIGH] << 64 | words[SUM];
    if (words[SUM_HIGH] & SIGN_BIT)
        sum = -sum;
    uint128 squares = (uint128)words[SQUARES_HIGH] << 64 | words[SQUARES];
    uint128 q = sum / n;
    uint128 r = sum % n;
    uint64_t root = square_root((squares - q * (sum + r) - (r * r + n - 1) / n) / n);
    return (int64_t)MIN(root, (uint64_t)INT64_MAX);
}

static int64_t mean(const uint64_t *words)
{
    bool is_negative = words[SUM] & SIGN_BIT;
    uint64_t magnitude = (is_negative ? -words[SUM] : words[SUM]) / words[UPDATES];
    return (int64_t)(is_negative ? -magnitude : magnitude);
}

static int64_t plain_result(enum aggregating_function function, const uint64_t *words)
{
    bool has_values = words[UPDATES] != 0;
    switch (function) {
    case AGG_COUNT:
        return (int64_t)words[UPDATES];
    case AGG_SUM:
        return (int64_t)words[SUM];
    case AGG_AVG:
        return has_values ? mean(words) : 0;
    case AGG_MIN:
        return has_values ? (int64_t)(~words[EXTREME] ^ SIGN_BIT) : 0;
    case AGG_MAX:
        return has_values ? (int64_t)(words[EXTREME] ^ SIGN_BIT) : 0;
    case AGG_STDDEV:
        return has_values ? standard_deviation(words) : 0;
    case AGG_QUANTIZE:
    case AGG_LQUANTIZE:
    case AGG_LLQUANTIZE:
        break;
    }
    return 0;
}

int64_t statistic_weight(const struct statistic *statistic, const uint64_t *words)
{
    if (!statistic_is_histogram(statistic))
        return plain_result(statistic->aggregation->function, words);
    uint64_t total = 0;
    for (size_t i = 0; i < statistic->word_count; i++)
        total += words[i];
    return (int64_t)total;
}

int64_t statistic_normalize(const struct statistic *statistic, int64_t number)
{
    /* Dividing INT64_MIN by -1 would trap. */
    return statistic->divisor == -1 ? (int64_t)(0 - (uint64_t)number) : number / statistic->divisor;
}

int64_t statistic_result(const struct statistic *statistic, const uint64_t *words)
{
    return statistic_normalize(statistic, plain_result(statistic->aggregation->function, words));
}

struct rank statistic_rank(const struct statistic *statistic, const uint64_t *words)
{
    struct rank rank = { 0 };
    if (!statistic_is_histogram(statistic)) {
        rank.weight = (long double)plain_result(statistic->aggregation->function, words);
        return rank;
    }
    for (size_t i = 0; i < statistic->word_count; i++) {
        int64_t count = (int64_t)words[i];
        if (statistic->bucket_values[i] == 0)
            rank.tie_break = count;
        else if (count)
            rank.weight += (long double)statistic->bucket_values[i] * (long double)count;
    }
    return rank;
}
