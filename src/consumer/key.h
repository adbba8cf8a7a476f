/*
 * Aggregation keys in one form, however a clause stored them, so that equal keys have equal bytes.
 *
 * A scalar is a word. Anything else is a word with its size and then its bytes: a string up to its
 * NUL, a symbol's printed name, a stack without unused frames.
 */
#pragma once

#include "consumer/names.h"

struct key {
    const uint8_t *bytes;
    size_t size;
    uint64_t traced_parts; /* bit n for part n; the last bit stands for all later parts too */
};

/* The key lies in `storage`, which is overwritten. There is a value for each of the keys. */
struct key key_encode(struct chars *storage, const struct aggregation *aggregation,
                      const struct value *values, struct namer namer);

void key_decode(struct value_list *values, const struct aggregation *aggregation, struct key key);

/* Compares part by part, from part `first` and round to the one before it. */
int key_compare(const struct aggregation *aggregation, struct key a, struct key b, size_t first);
