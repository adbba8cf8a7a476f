/*
 * Aggregation rows as paths of names, from the root of a flame graph to a leaf, each with a weight.
 * Rows that differ only in the offsets within their functions are one path.
 */
#pragma once

#include "base/table.h"
#include "consumer/frames.h"
#include "consumer/listing.h"

enum label_kind {
    LABEL_KEY, /* a key that is no stack, or a note such as [cut short] */
    LABEL_USER,
    LABEL_KERNEL,
};

/* There is one for each kind and text, so they compare by address. */
struct label {
    const char *text; /* UTF-8 with no control characters; never empty */
    enum label_kind kind;
    size_t index; /* in the maker's `labels` */
};

/* Set `namer`, and zero the rest. */
struct path_maker {
    struct namer namer;
    bool is_for_folding; /* labels hold no semicolons, and have no kinds */
    struct arena arena;
    struct table labels_by_text;
    VEC(const struct label *) labels;
    VEC(const struct label *) path;
    struct value_list keys;
    struct frame_list frames;
    struct chars raw, escaped;
};

void path_maker_free(struct path_maker *maker);

struct path {
    const struct label *const *labels;
    size_t depth;
    int64_t settled; /* from rows that have since been cleared */
    int64_t latest;  /* from the last listing, which the next one replaces */
};

/* A zeroed struct is empty. */
struct path_set {
    struct arena arena;
    struct table by_labels;
    VEC(struct path *) paths;
};

/* Leaves it empty. */
void path_set_free(struct path_set *set);

/* The column takes the place of the one before, unless that has been settled. */
void path_set_update(struct path_set *set, struct path_maker *maker, const struct listing *listing,
                     size_t column);
void path_set_settle(struct path_set *set);

/* Alphabetically, so that paths with a common start are together, the shortest first. */
void path_set_sort(struct path_set *set);

/* Sums wrap, as they do in D. */
static inline int64_t add_weights(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t path_weight(const struct path *path)
{
    return add_weights(path->settled, path->latest);
}
