/* What the consumer needs to know in order to read the bytes that compiled clauses write. */
#pragma once

#include "dlang/tree.h"

/*
 * How one value is stored. The code generator picks the cheapest form at each place, so the same
 * key of one aggregation may arrive in several. Every field fills a multiple of 8 bytes. A string
 * ends at its first NUL or with its field.
 *
 * A stack is addresses, which end with the field or at a zero, and a symbol is one address. Those
 * of a process start with one more word, which says whose they are.
 */
enum field_encoding {
    FIELD_WORD,       /* a scalar, extended to 64 bits as its type demands */
    FIELD_FIXED,      /* `size` bytes */
    FIELD_COUNTED,    /* a word with the number of bytes, then the bytes */
    FIELD_LITERAL,    /* nothing: the string is `text` */
    FIELD_PROBE_PART, /* a word with a probe's id: the string is that probe's `part` */
};

struct field {
    enum field_encoding encoding;
    const struct type *type;
    bool is_traced; /* not the script's own text, so its control characters are escaped */
    uint32_t size;
    const char *text;
    enum probe_part part;
};

typedef VEC(struct field) field_list;

/* The fields are the action's operands, but tracemem's address and size are one FIELD_FIXED. */
struct recorded_action {
    const struct action *action;
    struct srcpos where;
    field_list fields;
};

struct key_shape {
    const struct aggregation *aggregation;
    field_list fields;
};

struct fault_site {
    struct srcpos where;
    uint32_t statement; /* from 1; 0 is the predicate */
};

/* Its lists only grow, so an index stays good while more code is compiled. */
struct schema {
    const struct program *program;
    VEC(struct recorded_action) actions;
    VEC(struct key_shape) key_shapes;
    VEC(struct fault_site) fault_sites;
    /* By aggregation index: where in a half the value lies, if the aggregation has no keys. */
    uint32_t *keyless_offsets;
};

/* Sizes of the shared memory that runtime/layout.h describes, in bytes. */
struct geometry {
    uint32_t cpu_count, slot_count;
    uint32_t record_capacity; /* of one half */
    /* One half of an aggregation buffer; `used` counts from entries_offset. */
    uint32_t index_offset, entries_offset, entries_capacity;
};

/* The number of words in the aggregation's value. */
uint32_t aggregation_value_words(const struct aggregation *aggregation);

/* Whether it has no keys, and an update is one atomic add: see runtime/layout.h. */
static inline bool aggregation_is_simple(const struct aggregation *aggregation)
{
    return !aggregation->keys.count &&
           (aggregation->function == AGG_COUNT || aggregation->function >= AGG_QUANTIZE);
}

/*
 * llquantize() has 2n + 1 buckets. The middle one holds magnitudes under factor^low. Above it are n
 * buckets with rising lower bounds, the last of which is open-ended, and below it their mirror
 * images. This returns n and, unless `bounds` is NULL, stores the n lower bounds.
 */
uint32_t llquantize_bounds(const struct aggregation *aggregation, int64_t *bounds);

/* Of an action that uses the tracer's own rights, such as "system()". NULL for the others. */
const char *trusted_action_name(enum action_kind kind);
