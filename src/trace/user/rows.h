/* Writes the memory of runtime/rows.h: first in the tracer, then where the programs read it. */
#pragma once

#include "base/table.h"
#include "provider/user/points.h"

/* Start with zeros. */
struct row_memory {
    struct arena arena;
    uint8_t *bytes;
    size_t used, capacity;
    bool is_shared; /* and so cannot grow */
    struct table interned;
};

/* Which enablings of the firing run: a byte for each. */
struct clause_set {
    const uint8_t *runs;
    size_t count;
};

/* Gives the row's offset, or 0 if there is no room. */
uint32_t rows_add(struct row_memory *rows, const struct user_probe *probe,
                  const struct probe_point *point, struct clause_set clauses);

/* Lets `row` stand in for `general` in its own process. False if too many do. */
bool rows_chain(struct row_memory *rows, uint32_t general, uint32_t row);

size_t rows_size(const struct row_memory *rows);
void rows_share(struct row_memory *rows, void *shared, size_t size);
void rows_free(struct row_memory *rows);
