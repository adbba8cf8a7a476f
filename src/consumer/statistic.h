/* The arithmetic of the aggregating functions, on the value words of runtime/layout.h. */
#pragma once

#include "codegen/schema.h"

struct statistic {
    const struct aggregation *aggregation;
    size_t word_count;
    int64_t divisor; /* set by normalize(); never 0 */
    /* For a histogram, the value that stands for each bucket: its bound nearest to zero. */
    int64_t *bucket_values;
};

/* Values are ordered by `weight`, and then by `tie_break`. */
struct rank {
    long double weight;
    int64_t tie_break;
};

void statistic_init(struct statistic *statistic, const struct aggregation *aggregation);
void statistic_free(struct statistic *statistic);

static inline bool statistic_is_histogram(const struct statistic *statistic)
{
    return statistic->bucket_values != NULL;
}

/* Of its function, as in D. */
const char *statistic_name(const struct statistic *statistic);

/* `stored` is word_count words, as a clause left them. */
void statistic_merge(const struct statistic *statistic, uint64_t *words, const uint8_t *stored);

/* The value to show, normalized. Not for histograms. */
int64_t statistic_result(const struct statistic *statistic, const uint64_t *words);

/* The result before normalization; for a histogram, the sum of its counts. */
int64_t statistic_weight(const struct statistic *statistic, const uint64_t *words);

int64_t statistic_normalize(const struct statistic *statistic, int64_t number);

/* Takes no account of normalization. */
struct rank statistic_rank(const struct statistic *statistic, const uint64_t *words);
