/*
 * The kernel zeroes every byte of a map when it is made, which can take longer than all the rest of
 * start-up. So sizes that no option sets follow from what the script can do.
 *
 * Each map ends with slack, because the verifier bounds an offset and a size separately.
 */
#include "codegen/sizes.h"

#include <string.h>

#define CACHE_LINE 64
/* The verifier takes no offset of 512 MiB or more. */
#define LARGEST_BUFFER (128 * MIB)
#define SLOT_BUDGET (512 * KIB)
#define FEWEST_SLOTS 4 /* a thread, a soft interrupt, a hard one and an NMI */
#define BUSY_BUFFER (4 * MIB)
#define QUIET_BUFFER (256 * KIB)
#define NATIVE_BUFFER_GROWTH 3
#define ALL_CPUS_BUDGET (64 * MIB)
#define USUAL_DYNVARSIZE (2 * MIB)
#define USUAL_SPECSIZE (32 * KIB)
#define LARGEST_TABLE_ROW MIB
#define TABLE_ROW_OVERHEAD 64
#define COMMAND_LINE_COUNT 2048
#define MOST_UNWOUND_PROCESSES 16384
#define FAULT_RECORD_SIZE (sizeof(struct record_header) + sizeof(struct fault_report))

static uint64_t chosen_or(uint64_t option, uint64_t usual)
{
    return MIN(option ? option : usual, LARGEST_BUFFER) / WORD * WORD;
}

static bool settle_scratch(const struct unit *unit, uint64_t *settings, struct error *err)
{
    const struct demands *demands = &unit->demands;
    settings[SETTING_key_offset] = demands->temporaries_end;
    settings[SETTING_record_offset] = settings[SETTING_key_offset] + demands->largest_key;
    settings[SETTING_alloca_offset] = settings[SETTING_record_offset] + demands->largest_record;
    if (demands->all_allocations)
        settings[SETTING_alloca_size] = unit->options->scratchsize
                                            ? round_up(unit->options->scratchsize + 1, WORD)
                                            : demands->all_allocations;
    uint64_t size = settings[SETTING_alloca_offset] + settings[SETTING_alloca_size];
    size = round_up(size + WORD, CACHE_LINE);
    if (size > LARGEST_SCRATCH)
        return fail(
            err, NOWHERE, 0,
            "one firing needs %lu KiB for its this-> variables, strings and record, and the "
            "limit is %lu; lower strsize or scratchsize",
            size / KIB, LARGEST_SCRATCH / KIB);
    settings[SETTING_slot_size] = size;
    settings[SETTING_scratch_mask] = power_of_two_at_least(MAX(size, unit->options->strsize)) - 1;

    uint64_t slots = demands->is_frequent ? MAX_SLOTS : 1;
    while (slots > FEWEST_SLOTS && slots * size > SLOT_BUDGET)
        slots /= 2;
    settings[SETTING_slot_count] = slots;
    return true;
}

/* `once` is what running every clause one time can take; `busy` is what frequent probes get. */
static uint64_t usual_buffer(const struct unit *unit, uint64_t once, uint64_t busy)
{
    uint64_t share = ALL_CPUS_BUDGET / 2 / unit->target->cpu_count;
    uint64_t least = unit->demands.repeats ? QUIET_BUFFER : 4 * KIB;
    return MAX(MAX(MIN(busy, share), least), 2 * once);
}

static void settle_records(const struct unit *unit, uint64_t *settings)
{
    const struct demands *demands = &unit->demands;
    const struct options *options = unit->options;
    uint64_t largest = MAX(demands->largest_record, FAULT_RECORD_SIZE);
    if (demands->uses_speculation) {
        settings[SETTING_speculation_count] = options->nspec;
        settings[SETTING_speculation_size] =
            chosen_or(options->specsize, MAX(USUAL_SPECSIZE, 4 * largest));
        largest = MAX(largest, sizeof(struct record_header) + settings[SETTING_speculation_size]);
    }
    /* Any clause may fault, and ERROR's clauses then record again. */
    uint64_t clauses = 2 * unit->schema.program->clauses.count;
    uint64_t once = demands->all_records + clauses * (FAULT_RECORD_SIZE + unit->handler_records);
    bool is_busy = demands->records_frequently || options->bufpolicy != BUFFER_SWITCH ||
                   (demands->is_frequent && unit->handler_records);
    settings[SETTING_largest_record] = largest;
    settings[SETTING_record_capacity] =
        chosen_or(options->bufsize, usual_buffer(unit, once, is_busy ? BUSY_BUFFER : 0));
    settings[SETTING_record_policy] = options->bufpolicy;
}
_Static_assert((int)BUFFER_FILL == POLICY_FILL && (int)BUFFER_RING == POLICY_RING,
               "the routines number the policies as the options do");

static void settle_aggregations(const struct unit *unit, uint64_t *settings)
{
    const struct demands *demands = &unit->demands;
    uint64_t capacity = 0;
    if (demands->all_entries) {
        /* The consumer empties it at a quarter full, so this bounds only a burst of new keys. */
        uint64_t busy = MIN(MAX(MIB, 4 * KIB * demands->largest_value), BUSY_BUFFER);
        capacity = chosen_or(unit->options->aggsize,
                             usual_buffer(unit, demands->all_entries, demands->is_frequent * busy));
    }
    uint64_t buckets = power_of_two_at_least(MAX(capacity / 64, 2));
    settings[SETTING_index_offset] = unit->keyless_size;
    settings[SETTING_index_mask] = buckets - 1;
    settings[SETTING_entries_offset] = unit->keyless_size + buckets * sizeof(uint32_t);
    settings[SETTING_entries_capacity] = capacity;
    settings[SETTING_entries_end] = settings[SETTING_entries_offset] + capacity;
    settings[SETTING_largest_entry] =
        sizeof(struct aggregation_entry) + demands->largest_key + demands->largest_value;
}

static void settle_rows(const struct unit *unit, uint64_t *settings, struct image *image)
{
    uint64_t end = MAX(settings[SETTING_constants_end],
                       sizeof(struct control) + 2 * unit->storage.globals_size);
    /* rt_command_line() copies a new element's first value from here. */
    end = MAX(end, sizeof(struct control) + COMMAND_LINE_SIZE);
    settings[SETTING_rows_offset] = image->rows_offset = (uint32_t)round_up(end, CACHE_LINE);
    settings[SETTING_rows_size] = image->rows_size = (uint32_t)unit->demands.rows_size;
}

static struct map_spec shared_array(uint64_t entries, uint64_t size, const char *purpose)
{
    return (struct map_spec){
        BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), (uint32_t)round_up(size, CACHE_LINE),
        (uint32_t)entries,  BPF_F_MMAPABLE,   purpose
    };
}

static void describe_maps(const struct unit *unit, const uint64_t *settings, struct image *image)
{
    const struct demands *demands = &unit->demands;
    uint64_t cpus = unit->target->cpu_count;
    uint64_t state_size = settings[SETTING_rows_offset] + demands->rows_size;
    if (demands->rows_size)
        state_size += unit->options->strsize;
    const struct map_spec maps[MAP_FIRST_TABLE] = {
        [MAP_state] = shared_array(1, state_size + 2 * CACHE_LINE, "global variables"),
        [MAP_cpus] =
            shared_array(cpus,
                         SLOTS_OFFSET + scratch_view_size(settings) +
                             (settings[SETTING_slot_count] - 1) * settings[SETTING_slot_size],
                         "scratch space (scratchsize, strsize)"),
        [MAP_records] = shared_array(
            2 * cpus, settings[SETTING_record_capacity] + settings[SETTING_largest_record] + WORD,
            "the record buffers (bufsize)"),
        [MAP_aggregations] =
            shared_array(unit->schema.program->aggregations.count ? 2 * cpus : 0,
                         settings[SETTING_entries_end] + settings[SETTING_largest_entry] + WORD,
                         "the aggregation buffers (aggsize)"),
        [MAP_speculations] = shared_array(demands->uses_speculation * MAX(unit->options->nspec, 1),
                                          2 * settings[SETTING_speculation_size] + CACHE_LINE,
                                          "speculations (nspec, specsize)"),
        [MAP_gate_bell] = { BPF_MAP_TYPE_RINGBUF, .entries = demands->uses_gate ? 4 * KIB : 0,
                            .purpose = "wake-ups" },
        [MAP_doorbell] = { BPF_MAP_TYPE_RINGBUF, .entries = 4 * KIB, .purpose = "wake-ups" },
        [MAP_threads] = { BPF_MAP_TYPE_TASK_STORAGE, sizeof(int),
                          (uint32_t)unit->storage.thread_size, demands->uses_threads,
                          BPF_F_NO_PREALLOC, "self-> variables" },
        [MAP_command_lines] = { BPF_MAP_TYPE_LRU_HASH, 2 * WORD, COMMAND_LINE_SIZE,
                                demands->uses_command_lines * COMMAND_LINE_COUNT, 0, "pr_psargs" },
        [MAP_unwind_nodes] = { BPF_MAP_TYPE_HASH, sizeof(uint32_t), sizeof(union unwind_node),
                               demands->names_user_addresses * MOST_NODES, BPF_F_NO_PREALLOC,
                               "unwind tables" },
        [MAP_unwind_cache] = { BPF_MAP_TYPE_ARRAY, sizeof(uint32_t), sizeof(struct cached_rule),
                               (uint32_t)demands->walks_user_stacks << CACHED_RULE_BITS, 0,
                               "unwind tables" },
        [MAP_unwind_processes] = { BPF_MAP_TYPE_HASH, sizeof(uint32_t),
                                   sizeof(struct unwind_process),
                                   demands->names_user_addresses * MOST_UNWOUND_PROCESSES,
                                   BPF_F_NO_PREALLOC, "unwind tables" },
        [MAP_unwind_notices] = { BPF_MAP_TYPE_RINGBUF,
                                 .entries = demands->walks_user_stacks
                                                ? BUSY_BUFFER
                                                : demands->names_user_addresses * MIB,
                                 .purpose = "copies of stacks" },
    };
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        VEC_PUSH(unit->arena, &image->maps, maps[i]);

    /* Made whole at the start, since the kernel cannot always allocate where a probe fires. */
    VEC_EACH (table, &unit->storage.tables) {
        uint64_t row = (uint64_t)table->key_size + table->value_size + TABLE_ROW_OVERHEAD;
        uint64_t usual = demands->repeats ? MAX(USUAL_DYNVARSIZE, 256 * row)
                                          : MAX(demands->table_stores, 16) * row;
        uint64_t size = unit->options->dynvarsize ? unit->options->dynvarsize : usual;
        struct map_spec map = { BPF_MAP_TYPE_HASH,
                                table->key_size,
                                table->value_size,
                                (uint32_t)MIN(MAX(size / row, 1), INT32_MAX),
                                0,
                                "dynamic variables (dynvarsize)" };
        VEC_PUSH(unit->arena, &image->maps, map);
    }
}

static bool check_variables(const struct unit *unit, struct error *err)
{
    const struct storage *storage = &unit->storage;
    VEC_EACH (pointer, &unit->schema.program->variables) {
        const struct variable *variable = *pointer;
        uint64_t size = variable->type->size;
        VEC_EACH (key, &variable->keys)
            size += (*key)->size;
        if (storage->homes[variable->index].kind == HOME_TABLE && size > LARGEST_TABLE_ROW)
            return fail(err, variable->where, 0, "an element of %s is larger than %lu KiB",
                        variable->name, LARGEST_TABLE_ROW / KIB);
    }
    if (storage->constants_offset + storage->constants.count + unit->keyless_size > LARGEST_BUFFER)
        return fail(err, NOWHERE, 0, "the global variables and constants take more than %lu MiB",
                    LARGEST_BUFFER / MIB);
    return true;
}

bool settle_sizes(const struct unit *unit, uint64_t settings[SETTING_COUNT], struct image *image,
                  struct error *err)
{
    if (!check_variables(unit, err) || !settle_scratch(unit, settings, err))
        return false;
    settle_records(unit, settings);
    settle_aggregations(unit, settings);
    settings[SETTING_globals_size] = unit->storage.globals_size;
    settings[SETTING_constants_end] = image->constants_offset + image->constants_size;
    settings[SETTING_code_map_offset] = unit->code_map_offset;
    settings[SETTING_code_map_count] = unit->code_map_count;
    settings[SETTING_string_size] = unit->options->strsize;
    settings[SETTING_in_pid_namespace] = unit->target->in_pid_namespace;
    image->geometry = (struct geometry){
        .cpu_count = unit->target->cpu_count,
        .slot_count = (uint32_t)settings[SETTING_slot_count],
        .record_capacity = (uint32_t)settings[SETTING_record_capacity],
        .index_offset = (uint32_t)settings[SETTING_index_offset],
        .entries_offset = (uint32_t)settings[SETTING_entries_offset],
        .entries_capacity = (uint32_t)settings[SETTING_entries_capacity],
    };
    settle_rows(unit, settings, image);
    image->walks_user_stacks = unit->demands.walks_user_stacks;
    describe_maps(unit, settings, image);
    return true;
}

/* Native clauses record far faster than the consumer prints, and their memory costs only if used.
 */
void settle_native_sizes(const struct unit *unit, const uint64_t *settings,
                         uint64_t native_settings[SETTING_COUNT], struct image *image)
{
    memcpy(native_settings, settings, SETTING_COUNT * sizeof(settings[0]));
    uint64_t capacity = settings[SETTING_record_capacity], extra = 0;
    if (!unit->options->bufsize && unit->options->bufpolicy == BUFFER_SWITCH)
        extra = MIN(NATIVE_BUFFER_GROWTH * capacity, LARGEST_BUFFER);
    image->native_records = image->maps.items[MAP_records];
    image->native_records.value_size += (uint32_t)round_up(extra, CACHE_LINE);
    image->native_record_capacity = (uint32_t)(capacity + extra);
    native_settings[SETTING_record_capacity] = capacity + extra;
}
