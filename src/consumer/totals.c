#include "consumer/totals.h"

#include "consumer/listing.h"
#include "consumer/queue.h"

void totals_init(struct totals *totals, const struct schema *schema,
                 const struct shared_memory *memory, struct namer namer)
{
    size_t count = schema->program->aggregations.count;
    *totals = (struct totals){
        .schema = schema,
        .namer = namer,
        .tallies = must_calloc(count, sizeof(struct tally)),
        .count = count,
    };
    buffer_set_init(&totals->buffers, memory, BUFFER_AGGREGATIONS);
    size_t most_words = 1;
    for (size_t i = 0; i < count; i++) {
        tally_init(&totals->tallies[i], schema->program->aggregations.items[i]);
        most_words = MAX(most_words, totals->tallies[i].statistic.word_count);
    }
    totals->words = must_calloc(most_words, sizeof(uint64_t));
}

void totals_free(struct totals *totals)
{
    for (size_t i = 0; i < totals->count; i++)
        tally_free(&totals->tallies[i]);
    free(totals->tallies);
    free(totals->words);
    buffer_set_free(&totals->buffers);
    value_list_free(&totals->key_values);
    chars_free(&totals->key_storage);
}

static size_t value_size(const struct tally *tally)
{
    return tally->statistic.word_count * sizeof(uint64_t);
}

static void move_value(struct totals *totals, size_t index, uint8_t *half)
{
    struct tally *tally = &totals->tallies[index];
    uint64_t *stored = (void *)(half + totals->schema->keyless_offsets[index]), any = 0;
    for (size_t i = 0; i < tally->statistic.word_count; i++) {
        bool is_set = __atomic_load_n(&stored[i], __ATOMIC_SEQ_CST);
        any |= totals->words[i] = is_set ? __atomic_exchange_n(&stored[i], 0, __ATOMIC_SEQ_CST) : 0;
    }
    if (any)
        tally_add(tally, (struct key){ .bytes = (const uint8_t *)"" }, (uint8_t *)totals->words);
}

static void move_keyless(struct totals *totals, uint8_t *half, bool is_taken)
{
    for (size_t i = 0; half && i < totals->count; i++) {
        const struct aggregation *aggregation = totals->tallies[i].statistic.aggregation;
        if (is_taken ? !aggregation->keys.count : aggregation_is_simple(aggregation))
            move_value(totals, i, half);
    }
}

static bool move_entry(struct totals *totals, struct reader *entry)
{
    read_bytes(entry, offsetof(struct aggregation_entry, shape));
    size_t shape_index = read_le(entry, sizeof(uint32_t));
    size_t key_size = read_le(entry, sizeof(uint32_t));
    if (shape_index >= totals->schema->key_shapes.count)
        return false;
    const struct key_shape *shape = &totals->schema->key_shapes.items[shape_index];
    struct tally *tally = &totals->tallies[shape->aggregation->index];

    struct reader fields = { .at = read_bytes(entry, key_size), .left = key_size };
    const uint8_t *stored = read_bytes(entry, value_size(tally));
    if (!stored || !values_decode(&totals->key_values, &shape->fields, &fields, totals->namer.host))
        return false;
    struct key key = key_encode(&totals->key_storage, shape->aggregation, totals->key_values.items,
                                totals->namer);
    tally_add(tally, key, stored);
    return true;
}

static void move_entries(struct totals *totals, const struct half *half)
{
    size_t offset = totals->buffers.memory->geometry.entries_offset;
    struct reader entries = { .at = half->bytes + offset, .left = half->size };
    for (;;) {
        struct reader entry;
        enum framing framing = read_frame(&entries, sizeof(struct aggregation_entry), &entry);
        if (framing != FRAME_FOUND) {
            totals->malformed += framing == FRAME_MALFORMED;
            return;
        }
        totals->malformed += !move_entry(totals, &entry);
    }
}

void totals_move(struct totals *totals, enum taking taking)
{
    totals->moved_at_ns = probe_clock_ns(totals->buffers.memory);
    buffer_set_take(&totals->buffers, taking);
    for (size_t i = 0; i < totals->buffers.taken_count; i++) {
        move_keyless(totals, totals->buffers.taken[i].bytes, true);
        move_entries(totals, &totals->buffers.taken[i]);
    }
    const struct shared_memory *memory = totals->buffers.memory;
    for (uint32_t cpu = 0; cpu < memory->geometry.cpu_count; cpu++)
        if (memory->cpus[cpu].state)
            move_keyless(totals, memory->cpus[cpu].halves[BUFFER_AGGREGATIONS][0], false);
    buffer_set_release(&totals->buffers);
}

void totals_catch_up(struct totals *totals, uint64_t firing_ns)
{
    /* The second test keeps a firing to one move even if its clock runs ahead of ours. */
    if (totals->moved_at_ns <= firing_ns && totals->last_asker_ns != firing_ns)
        totals_move(totals, TAKE_RUNNING);
    totals->last_asker_ns = firing_ns;
}

void totals_truncate(struct tally *tally, int64_t keep)
{
    if (keep == 0) {
        tally_remove_all(tally);
        return;
    }
    struct listing listing =
        listing_make(&tally, 1, (struct sort_order){ .is_reversed = keep > 0 });
    for (uint64_t i = keep > 0 ? (uint64_t)keep : -(uint64_t)keep; i < listing.row_count; i++)
        tally_remove(tally, tally_find(tally, listing.rows[i].key));
    listing_free(&listing);
}
