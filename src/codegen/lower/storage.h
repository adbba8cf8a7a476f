/* Where variables and constants live. */
#pragma once

#include "base/table.h"
#include "dlang/options.h"
#include "dlang/tree.h"

enum home_kind {
    HOME_STATE,   /* global */
    HOME_SCRATCH, /* this-> */
    HOME_THREAD,  /* self->, in the thread's own storage */
    HOME_TABLE,   /* associative arrays, and self-> variables too large for that storage */
};

struct variable_home {
    enum home_kind kind;
    uint32_t offset; /* for HOME_TABLE, the index of its table */
};

/* Variables of one shape share a table, so a key starts with a word that names the variable. */
struct table_shape {
    uint32_t key_size, value_size;
};

/* vtimestamp's words, which start every thread's storage. */
struct thread_clock {
    uint64_t total_ns, since_ns;
};

struct storage {
    struct arena *arena;
    struct variable_home *homes; /* by variable index */
    VEC(struct table_shape) tables;
    uint64_t globals_size, thread_size;
    uint64_t locals_end; /* in scratch space */

    uint64_t constants_offset; /* in MAP_state, like every offset that the calls below return */
    VEC(uint8_t) constants;
    struct table interned;
    uint64_t zeros_offset, zeros_size, sink_offset, sink_size;
    uint64_t facts_offset, facts_size;
};

void storage_plan(struct storage *storage, struct arena *arena, const struct program *program,
                  bool uses_thread_storage);

/* Equal bytes are stored once. */
uint64_t storage_constant(struct storage *storage, const void *bytes, size_t size);
/* What a variable that is absent reads as. */
uint64_t storage_zeros(struct storage *storage, uint64_t size);
/* Where a store goes when there is no room for its variable. */
uint64_t storage_sink(struct storage *storage, uint64_t size);
/* The table of runtime/facts.h, which the tracer fills. */
uint64_t storage_facts(struct storage *storage, uint64_t size);

static inline uint64_t padded_size(const struct type *type)
{
    return round_up(MAX(type->size, 1), sizeof(uint64_t));
}
