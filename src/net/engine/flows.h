/*
 * A port's flows. One record holds a flow's two UFT entries and its state in each layer, so they
 * share one lifetime, and no layer's entry can expire under a UFT entry that needs it. Both entries
 * are in the index from the start, under the flow as it arrives from that side, so the one index
 * also serves as the layers' flow tables. A flow is named by the index of its outbound entry.
 *
 * Hits in the kernel cannot keep a list in order of use. Instead each flow waits in a queue for its
 * kind, and is looked at when it reaches the front: expiry and eviction both work from there.
 */
#pragma once

#include "net/engine/names.h"

#include <stddef.h>

enum state_status {
    STATE_NONE,
    STATE_HELD,
    STATE_LAPSED, /* the rules no longer allow the packet that made it */
};

struct layer_state {
    uint64_t epoch; /* in which it was last checked */
    uint8_t status, opened_by;
};

/* In the order in which they are given up. */
enum flow_queue {
    QUEUE_FINISHED,
    QUEUE_UNANSWERED_IN,
    QUEUE_UNANSWERED_OUT,
    QUEUE_ANSWERED,
    QUEUE_ESTABLISHED,
    QUEUES,
};

struct flow_record {
    struct layer_state firewall, nat;
    uint64_t queued_ns;
    uint32_t older, newer;
    uint8_t queue, opened_by;
    bool is_used;
};

struct flow_list {
    uint32_t oldest, newest;
};

struct flow_table {
    struct uft_entry *entries;
    struct flow_record *records;
    const struct hash_key *hash_key;
    const char *port_name;
    uint32_t bucket_shift;
    uint32_t first, untouched, end; /* entries from `untouched` on have never been used */
    uint32_t count;
    struct flow_list queues[QUEUES], spare;
    uint64_t evicted, expired;
};

size_t flow_table_size(uint32_t most_flows);
void flow_table_open(struct flow_table *table, void *memory, uint32_t most_flows,
                     const struct hash_key *hash_key, const char *port_name);
void flow_table_close(struct flow_table *table);

static inline struct flow_record *flow_record(const struct flow_table *table, uint32_t flow)
{
    return &table->records[(flow - table->first) / DIRECTIONS];
}

static inline uint32_t *flow_bucket(const struct flow_table *table, const union flow_key *key)
{
    return (uint32_t *)table->entries + (flow_hash(table->hash_key, key) >> table->bucket_shift);
}

/* flow_find(), for one who has the key's hash. */
static inline uint32_t flow_search(const struct flow_table *table, unsigned direction,
                                   const union flow_key *key, uint32_t hash)
{
    const uint32_t *buckets = (const uint32_t *)table->entries;
    for (uint32_t at = buckets[hash >> table->bucket_shift]; at; at = table->entries[at].next)
        if (at % DIRECTIONS == direction && flow_equal(&table->entries[at].key, key))
            return at - direction;
    return 0;
}

/* The flow whose packets arrive in that direction with that key, dead or alive; or 0. */
static inline uint32_t flow_find(const struct flow_table *table, unsigned direction,
                                 const union flow_key *key)
{
    return flow_search(table, direction, key, flow_hash(table->hash_key, key));
}

static inline bool flow_has_died(const struct flow_table *table, uint32_t flow, uint64_t now_ns)
{
    const struct uft_entry *pair = &table->entries[flow];
    return flow_is_dead(pair, pair + 1, READ_ONCE(pair->tcp_state), now_ns);
}

uint64_t flow_last_hit_ns(const struct flow_table *table, uint32_t flow);
/* Both ends of its TCP connection have closed, or one has reset it. */
bool flow_is_finished(const struct flow_table *table, uint32_t flow);

/* Neither key may be present. Evicts if it must, and gives 0 if no flow can be spared. */
uint32_t flow_add(struct flow_table *table, const union flow_key keys[DIRECTIONS],
                  unsigned opened_by, uint64_t now_ns);
/* Makes that direction hit, until the epoch changes. */
void flow_install(struct flow_table *table, uint32_t flow, unsigned direction,
                  const struct rewrite *rewrite, uint64_t epoch);
void flow_remove(struct flow_table *table, uint32_t flow);
void flow_table_expire(struct flow_table *table, uint64_t now_ns);
void flow_table_clear(struct flow_table *table);
