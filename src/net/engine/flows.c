#include "net/engine/flows.h"

#include "base/util.h"
#include "net/engine/probes.h"

#define LEAST_BUCKETS 64
#define BUCKETS_PER_FLOW 4
/* A removed entry rests behind this many others, since the kernel may still be counting in it. */
#define LEAST_SPARE 64
#define EVICTION_LOOKS 8
#define REVIEWS_AT_A_TIME 16384

static const struct queue_policy {
    uint64_t review_ns;     /* how long a flow waits to be looked at */
    uint64_t least_idle_ns; /* before it may be evicted alive */
} policies[QUEUES] = {
    [QUEUE_FINISHED] = { SECONDS(5), 0 },
    [QUEUE_UNANSWERED_IN] = { SECONDS(5), 0 },
    [QUEUE_UNANSWERED_OUT] = { SECONDS(5), 0 },
    [QUEUE_ANSWERED] = { SECONDS(10), SECONDS(1) },
    [QUEUE_ESTABLISHED] = { SECONDS(10), SECONDS(60) },
};

static uint32_t bucket_count(uint32_t most_flows)
{
    return (uint32_t)power_of_two_at_least(MAX(BUCKETS_PER_FLOW * most_flows, LEAST_BUCKETS));
}

size_t flow_table_size(uint32_t most_flows)
{
    return bucket_count(most_flows) * sizeof(uint32_t) +
           (size_t)most_flows * DIRECTIONS * sizeof(struct uft_entry);
}

void flow_table_open(struct flow_table *table, void *memory, uint32_t most_flows,
                     const struct hash_key *hash_key, const char *port_name)
{
    uint32_t buckets = bucket_count(most_flows), first = (uint32_t)(buckets / BUCKETS_PER_ENTRY);
    *table = (struct flow_table){ .entries = memory,
                                  .records = must_calloc(most_flows, sizeof(struct flow_record)),
                                  .hash_key = hash_key,
                                  .port_name = port_name,
                                  .bucket_shift = 32 - (uint32_t)__builtin_ctz(buckets),
                                  .first = first,
                                  .untouched = first,
                                  .end = first + DIRECTIONS * most_flows };
}

void flow_table_close(struct flow_table *table)
{
    free(table->records);
}

static void list_append(struct flow_table *table, struct flow_list *list, uint32_t flow)
{
    struct flow_record *record = flow_record(table, flow);
    record->older = list->newest;
    record->newer = 0;
    *(list->newest ? &flow_record(table, list->newest)->newer : &list->oldest) = flow;
    list->newest = flow;
}

static void list_remove(struct flow_table *table, struct flow_list *list, uint32_t flow)
{
    const struct flow_record *record = flow_record(table, flow);
    *(record->older ? &flow_record(table, record->older)->newer : &list->oldest) = record->newer;
    *(record->newer ? &flow_record(table, record->newer)->older : &list->newest) = record->older;
}

uint64_t flow_last_hit_ns(const struct flow_table *table, uint32_t flow)
{
    uint64_t out = READ_ONCE(table->entries[flow].last_hit_ns);
    uint64_t in = READ_ONCE(table->entries[flow + 1].last_hit_ns);
    return MAX(out, in);
}

bool flow_is_finished(const struct flow_table *table, uint32_t flow)
{
    return READ_ONCE(table->entries[flow].tcp_state) >= UNSTIR_TCP_LAST_ACK;
}

static enum flow_queue queue_for(const struct flow_table *table, uint32_t flow)
{
    unsigned opened_by = flow_record(table, flow)->opened_by;
    uint32_t tcp = READ_ONCE(table->entries[flow].tcp_state);
    if (flow_is_finished(table, flow))
        return QUEUE_FINISHED;
    if (!READ_ONCE(table->entries[flow + !opened_by].last_hit_ns) ||
        (tcp != UNSTIR_TCP_NONE && tcp < UNSTIR_TCP_ESTABLISHED))
        return opened_by == UNSTIR_IN ? QUEUE_UNANSWERED_IN : QUEUE_UNANSWERED_OUT;
    return tcp == UNSTIR_TCP_NONE ? QUEUE_ANSWERED : QUEUE_ESTABLISHED;
}

static void enqueue(struct flow_table *table, uint32_t flow, uint64_t now_ns)
{
    struct flow_record *record = flow_record(table, flow);
    record->queue = (uint8_t)queue_for(table, flow);
    record->queued_ns = now_ns;
    list_append(table, &table->queues[record->queue], flow);
}

static void requeue(struct flow_table *table, uint32_t flow, uint64_t now_ns)
{
    list_remove(table, &table->queues[flow_record(table, flow)->queue], flow);
    enqueue(table, flow, now_ns);
}

/* Called before and after each change to an entry: see shared.h. */
static void turn_version(struct uft_entry *entry)
{
    IN_ORDER();
    WRITE_ONCE(entry->version, entry->version + 1);
    IN_ORDER();
}

void flow_install(struct flow_table *table, uint32_t flow, unsigned direction,
                  const struct rewrite *rewrite, uint64_t epoch)
{
    struct uft_entry *entry = &table->entries[flow + direction];
    turn_version(entry);
    entry->rewrite = *rewrite;
    entry->epoch = epoch;
    turn_version(entry);
}

void flow_remove(struct flow_table *table, uint32_t flow)
{
    for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
        struct uft_entry *entry = &table->entries[flow + direction];
        if (entry->epoch)
            FIRE(UFT_INVALIDATE, direction, table->port_name, &entry->key.flow, entry->epoch);
        uint32_t *link = flow_bucket(table, &entry->key);
        while (*link != flow + direction)
            link = &table->entries[*link].next;
        WRITE_ONCE(entry->epoch, 0);
        WRITE_ONCE(*link, entry->next);
    }
    struct flow_record *record = flow_record(table, flow);
    list_remove(table, &table->queues[record->queue], flow);
    record->is_used = false;
    list_append(table, &table->spare, flow);
    table->count--;
}

static void expire(struct flow_table *table, uint32_t flow, uint64_t now_ns)
{
    const struct flow_record *record = flow_record(table, flow);
    const struct unstir_flow *key = &table->entries[flow].key.flow;
    uint64_t last_ns = flow_last_hit_ns(table, flow);
    if (record->firewall.status == STATE_HELD)
        FIRE(FLOW_EXPIRED, table->port_name, layer_names[FIREWALL], key, last_ns, now_ns);
    if (record->nat.status == STATE_HELD)
        FIRE(FLOW_EXPIRED, table->port_name, layer_names[NAT], key, last_ns, now_ns);
    FIRE(FLOW_EXPIRED, table->port_name, "uft", key, last_ns, now_ns);
    flow_remove(table, flow);
    table->expired++;
}

static bool evict_from(struct flow_table *table, enum flow_queue queue, uint64_t now_ns)
{
    for (unsigned looks = 0; looks < EVICTION_LOOKS && table->queues[queue].oldest; looks++) {
        uint32_t flow = table->queues[queue].oldest;
        uint64_t last_ns = flow_last_hit_ns(table, flow);
        uint64_t least_idle_ns = policies[queue].least_idle_ns;
        bool is_idle = least_idle_ns ? last_ns + least_idle_ns <= now_ns
                                     : last_ns <= flow_record(table, flow)->queued_ns;
        enum flow_queue now_in = queue_for(table, flow);
        if (now_in == QUEUE_FINISHED || (now_in == queue && is_idle)) {
            flow_remove(table, flow);
            table->evicted++;
            return true;
        }
        requeue(table, flow, now_ns);
    }
    return false;
}

/* A flow from outside takes no place from the guest's own flows, or from those it has answered. */
static bool make_room(struct flow_table *table, unsigned opened_by, uint64_t now_ns)
{
    for (enum flow_queue queue = 0; queue < QUEUES; queue++) {
        uint32_t flow = table->queues[queue].oldest;
        if (flow && flow_has_died(table, flow, now_ns)) {
            expire(table, flow, now_ns);
            return true;
        }
    }
    enum flow_queue last = opened_by == UNSTIR_IN ? QUEUE_UNANSWERED_IN : QUEUE_ESTABLISHED;
    for (enum flow_queue queue = 0; queue <= last; queue++)
        if (evict_from(table, queue, now_ns))
            return true;
    return false;
}

static uint32_t take_place(struct flow_table *table, unsigned opened_by, uint64_t now_ns)
{
    uint32_t spare = (table->untouched - table->first) / DIRECTIONS - table->count;
    if (spare < LEAST_SPARE && table->untouched < table->end) {
        table->untouched += DIRECTIONS;
        return table->untouched - DIRECTIONS;
    }
    if (!spare && !make_room(table, opened_by, now_ns))
        return 0;
    uint32_t flow = table->spare.oldest;
    list_remove(table, &table->spare, flow);
    return flow;
}

uint32_t flow_add(struct flow_table *table, const union flow_key keys[DIRECTIONS],
                  unsigned opened_by, uint64_t now_ns)
{
    uint32_t flow = take_place(table, opened_by, now_ns);
    if (!flow)
        return 0;
    for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
        struct uft_entry *entry = &table->entries[flow + direction];
        uint32_t *bucket = flow_bucket(table, &keys[direction]);
        turn_version(entry);
        entry->key = keys[direction];
        entry->next = *bucket;
        entry->tcp_state = UNSTIR_TCP_NONE;
        entry->hits = entry->bytes = 0;
        entry->last_hit_ns = direction == opened_by ? now_ns : 0;
        turn_version(entry);
        WRITE_ONCE(*bucket, flow + direction);
    }
    *flow_record(table, flow) =
        (struct flow_record){ .opened_by = (uint8_t)opened_by, .is_used = true };
    enqueue(table, flow, now_ns);
    table->count++;
    return flow;
}

void flow_table_expire(struct flow_table *table, uint64_t now_ns)
{
    for (enum flow_queue queue = 0; queue < QUEUES; queue++)
        for (unsigned reviews = 0; reviews < REVIEWS_AT_A_TIME; reviews++) {
            uint32_t flow = table->queues[queue].oldest;
            if (!flow || flow_record(table, flow)->queued_ns + policies[queue].review_ns >= now_ns)
                break;
            if (flow_has_died(table, flow, now_ns))
                expire(table, flow, now_ns);
            else
                requeue(table, flow, now_ns);
        }
}

void flow_table_clear(struct flow_table *table)
{
    for (enum flow_queue queue = 0; queue < QUEUES; queue++)
        while (table->queues[queue].oldest)
            flow_remove(table, table->queues[queue].oldest);
}
