/* Bars and histograms as text. */
#pragma once

#include "consumer/pen.h"
#include "consumer/statistic.h"

/* What the bars of one chart are measured against. A zeroed struct has seen no count. */
struct bar_scale {
    long double total, greatest; /* of the magnitudes */
    bool has_positive, has_negative;
};

void bar_scale_add(struct bar_scale *scale, int64_t count);

/* These two go after a label, and end the line. */
void histogram_heading(struct pen *pen);
void histogram_bar(struct pen *pen, const struct statistic *statistic,
                   const struct bar_scale *scale, int64_t count);

/* Starts with a newline, and ends each line. */
void histogram_print(struct pen *pen, const struct statistic *statistic, const uint64_t *words);

/* A zeroed struct is empty. */
struct bucket_range {
    size_t first, end;
};

/* Widens the range to take in every bucket that is not zero. */
void bucket_range_add(struct bucket_range *range, const struct statistic *statistic,
                      const uint64_t *words);

/* For aggpack, where a histogram is one line after its keys. */
void histogram_packed_heading(struct pen *pen, const struct statistic *statistic,
                              struct bucket_range range);
void histogram_packed(struct pen *pen, const struct statistic *statistic, const uint64_t *words,
                      struct bucket_range range);
