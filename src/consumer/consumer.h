/*
 * The consumer: empties the buffers that clauses fill, keeps the aggregations and prints.
 *
 * It sees only memory, laid out as runtime/layout.h says, and trusts none of it.
 *
 * Aggregations are moved out of the buffers into the consumer's own tables, where printa(), clear()
 * and trunc() act. They are moved only if the last move was older than the record that asks, so the
 * actions of one firing all see the same data, and whatever arrives meanwhile waits for the next.
 */
#pragma once

#include "codegen/schema.h"
#include "dlang/options.h"
#include "runtime/layout.h"

struct cpu_memory {
    struct cpu_state *state;
    uint8_t *halves[BUFFER_KIND_COUNT][2]; /* NULL if the script needs no such buffer */
    uint32_t record_capacity;              /* 0 for the geometry's */
    uint32_t first_of_set;                 /* the index of the set's CPU 0 */
    bool is_untrusted;                     /* another user's process may have written it */
};

/* The kernel has a set of buffers for its CPUs, and so has each process that runs clauses. */
struct shared_memory {
    struct geometry geometry; /* its CPUs are those of all the sets */
    struct control *control;
    struct cpu_memory *cpus;
    int64_t clock_offset_ns; /* how far monotonic_ns() is ahead of the records' timestamps */
    const uint64_t *recorded_clock_ns; /* over a recording, it takes the clock's place */
};

static inline uint64_t probe_clock_ns(const struct shared_memory *memory)
{
    if (memory->recorded_clock_ns)
        return *memory->recorded_clock_ns;
    return monotonic_ns() - (uint64_t)memory->clock_offset_ns;
}

struct symbol_name {
    const char *module, *function; /* either is NULL if unknown */
    uint64_t offset;               /* from the function's start */
};

/* A user stack, or the one address of a user symbol, with the word that says whose they are. */
struct user_addresses {
    uint64_t owner;
    const uint8_t *bytes;
    size_t size;
    bool is_symbol;
};

struct consumer_host {
    void *context;
    /* NULL if there is no such probe. */
    const struct probe *(*probe_by_id)(void *context, uint32_t id);
    /* `owner` is the word that starts a user stack or symbol. */
    struct symbol_name (*name_address)(void *context, bool is_user, uint64_t owner,
                                       uint64_t address);
    struct warner warner; /* gets faults, drops and failed actions */
    /* Completes what a probe recorded, and gives equal stacks one owner. May be NULL. */
    void (*settle)(void *context, struct user_addresses *addresses);
};

struct consumer;

/*
 * Prints to `output_path`, appending, or to standard output if that is NULL. All arguments must
 * outlive the consumer; setopt() changes *options. NULL on failure.
 */
struct consumer *consumer_open(const struct schema *schema, const struct shared_memory *memory,
                               struct options *options, const struct consumer_host *host,
                               const char *output_path, struct error *err);
void consumer_close(struct consumer *consumer);

/*
 * Prints the records that have arrived, reports new drops, and makes room in aggregation buffers
 * that are a quarter full. Under the fill and ring policies records stay until consumer_drain().
 * Output is flushed on return. Fails only if the output cannot be written.
 */
bool consumer_poll(struct consumer *consumer, struct error *err);

/* Only empties the aggregation buffers. */
void consumer_gather(struct consumer *consumer);

/* The same as consumer_poll(), once no probe can fire: prints every record, under any policy, and
 * holds none back. */
bool consumer_drain(struct consumer *consumer, struct error *err);

/* After END's records: prints the aggregations that no printa() has printed, and ends the output.
 */
bool consumer_finish(struct consumer *consumer, struct error *err);
