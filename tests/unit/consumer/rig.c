#include "rig.h"

#include <ftw.h>
#include <sys/stat.h>

#include "base/file.h"

#define KEYLESS_SIZE (8 * KIB)
#define INDEX_SIZE 256
#define MAX_AGGREGATIONS 16

const struct type string_type = { .kind = TYPE_STRING, .name = "string", .size = 64 };
const struct type kernel_stack_type = { .kind = TYPE_STACK };
const struct type user_stack_type = { .kind = TYPE_STACK, .is_user = true };
const struct type function_type = { .kind = TYPE_SYMBOL, .symbol_style = SYMBOL_FUNCTION };
const struct type module_type = { .kind = TYPE_SYMBOL, .symbol_style = SYMBOL_MODULE };
const struct type user_address_type = { .kind = TYPE_SYMBOL,
                                        .is_user = true,
                                        .symbol_style = SYMBOL_ADDRESS };

static const struct probe probes[] = {
    { PROBE_ID_BEGIN, { "dtrace", "", "", "BEGIN" } },
    { PROBE_ID_END, { "dtrace", "", "", "END" } },
    { PROBE_ID_ERROR, { "dtrace", "", "", "ERROR" } },
    { PROBE_READ_ENTRY, { "syscall", "vmlinux", "read", "entry" } },
    { PROBE_READ_RETURN, { "syscall", "vmlinux", "read", "return" } },
    { PROBE_VFS_ENTRY, { "fbt", "vmlinux", "vfs_read", "entry" } },
    { PROBE_VFS_RETURN, { "fbt", "vmlinux", "vfs_read", "return" } },
    { PROBE_HOSTILE, { "app", "a.out", "f", "\033c" } },
};

static const struct probe *probe_by_id(void *context, uint32_t id)
{
    (void)context;
    return id >= 1 && id <= COUNT_OF(probes) ? &probes[id - 1] : NULL;
}

static struct symbol_name name_address(void *context, bool is_user, uint64_t owner,
                                       uint64_t address)
{
    static const char *const functions[] = { "vfs_read", "vfs_write", NULL, "bad\033name" };
    (void)context;
    uint64_t offset = address & 0xff;
    if (is_user && address - offset == AT_USER_MAIN)
        return (struct symbol_name){ owner == 7 ? "seven" : "a.out", "main", offset };
    if (!is_user && address >= AT_VFS_READ && address - offset <= AT_HOSTILE)
        return (struct symbol_name){ "vmlinux", functions[(address - AT_VFS_READ) >> 8], offset };
    return (struct symbol_name){ 0 };
}

static void keep_warning(void *context, const struct error *warning)
{
    struct rig *rig = context;
    if (warning->line) {
        put_unsigned(&rig->warnings, warning->line);
        put_text(&rig->warnings, ": ");
    }
    put_text(&rig->warnings, warning->text);
    put_char(&rig->warnings, '\n');
    struct stat status;
    if (stat(rig->path, &status) == 0)
        rig->output_size_at_warning = (size_t)status.st_size;
}

struct datum scalar(const struct type *type, int64_t value)
{
    return (struct datum){ { FIELD_WORD, type, true }, .word = (uint64_t)value };
}

struct datum integer(int value)
{
    return scalar(&type_int, value);
}

struct datum traced(const char *text)
{
    return counted(&string_type, text, strlen(text) + 1);
}

struct datum literal(const char *text)
{
    return (struct datum){ { FIELD_LITERAL, &string_type, .text = text } };
}

struct datum fixed(const struct type *type, const void *bytes, size_t size)
{
    return (struct datum){ { FIELD_FIXED, type, true, (uint32_t)size }, 0, bytes, size };
}

struct datum counted(const struct type *type, const void *bytes, size_t size)
{
    return (struct datum){ { FIELD_COUNTED, type, true }, size, bytes, size };
}

struct datum probe_part(uint32_t id, enum probe_part part)
{
    return (struct datum){ { FIELD_PROBE_PART, &string_type, .part = part }, .word = id };
}

int rig_setup(void **state)
{
    struct rig *rig = must_calloc(1, sizeof(*rig));
    struct arena *arena = &rig->arena;
    rig->schema.program = &rig->program;
    rig->schema.keyless_offsets = NEW_ARRAY(arena, uint32_t, MAX_AGGREGATIONS);
    rig->options = options_default();
    rig->options.quiet = true;
    rig->host = (struct consumer_host){ rig, probe_by_id, name_address, { keep_warning, rig } };
    rig->probe_id = PROBE_ID_BEGIN;

    struct geometry geometry = {
        RIG_CPUS, RIG_SLOTS, RIG_CAPACITY, KEYLESS_SIZE, KEYLESS_SIZE + INDEX_SIZE, RIG_CAPACITY
    };
    rig->memory = (struct shared_memory){ geometry, &rig->control, rig->cpus };
    for (size_t cpu = 0; cpu < RIG_CPUS; cpu++) {
        rig->cpus[cpu].state = NEW(arena, struct cpu_state);
        for (size_t half = 0; half < 2; half++) {
            rig->cpus[cpu].halves[BUFFER_RECORDS][half] = arena_alloc(arena, RIG_CAPACITY);
            rig->cpus[cpu].halves[BUFFER_AGGREGATIONS][half] =
                arena_alloc(arena, geometry.entries_offset + RIG_CAPACITY);
        }
    }
    rig->directory = mkdtemp(arena_strdup(arena, "/tmp/consumer-test-XXXXXX"));
    assert_non_null(rig->directory);
    rig->path = arena_printf(arena, "%s/output", rig->directory);
    *state = rig;
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

int rig_teardown(void **state)
{
    struct rig *rig = *state;
    consumer_close(rig->consumer);
    int result = nftw(rig->directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    chars_free(&rig->warnings);
    chars_free(&rig->body);
    arena_free(&rig->arena);
    free(rig);
    return result;
}

struct aggregation *rig_aggregation(struct rig *rig, struct aggregation model, struct data keys)
{
    struct aggregation *aggregation = arena_copy(&rig->arena, &model, sizeof(model));
    aggregation->index = (uint32_t)rig->program.aggregations.count;
    for (size_t i = 0; i < keys.count; i++)
        VEC_PUSH(&rig->arena, &aggregation->keys, keys.items[i].field.type);
    VEC_PUSH(&rig->arena, &rig->program.aggregations, aggregation);
    if (!keys.count) {
        rig->schema.keyless_offsets[aggregation->index] = rig->keyless_end;
        rig->keyless_end += aggregation_value_words(aggregation) * 8;
        assert_true(rig->keyless_end <= KEYLESS_SIZE);
    }
    return aggregation;
}

static field_list fields_of(struct rig *rig, struct data data)
{
    field_list fields = { 0 };
    for (size_t i = 0; i < data.count; i++)
        VEC_PUSH(&rig->arena, &fields, data.items[i].field);
    return fields;
}

static void put_data(struct chars *out, struct data data)
{
    for (size_t i = 0; i < data.count; i++) {
        const struct datum *datum = &data.items[i];
        if (datum->field.encoding != FIELD_FIXED && datum->field.encoding != FIELD_LITERAL)
            put_bytes(out, &datum->word, sizeof(datum->word));
        put_bytes(out, datum->bytes, datum->size);
        put_repeated(out, '?', round_up(datum->size, 8) - datum->size);
    }
}

uint64_t rig_define_action(struct rig *rig, struct action action, const char *format,
                           struct data operands)
{
    if (format) {
        struct format *parsed = NEW(&rig->arena, struct format);
        struct error err;
        assert_true(format_parse(&rig->arena, format, NOWHERE, parsed, &err));
        action.format = parsed;
    }
    struct recorded_action recorded = { .action = arena_copy(&rig->arena, &action, sizeof(action)),
                                        .fields = fields_of(rig, operands) };
    VEC_PUSH(&rig->arena, &rig->schema.actions, recorded);
    return rig->schema.actions.count - 1;
}

uint32_t rig_define_shape(struct rig *rig, const struct aggregation *aggregation, struct data keys)
{
    struct key_shape shape = { aggregation, fields_of(rig, keys) };
    VEC_PUSH(&rig->arena, &rig->schema.key_shapes, shape);
    return (uint32_t)rig->schema.key_shapes.count - 1;
}

static void add_action(struct rig *rig, struct action action, const char *format,
                       struct data operands)
{
    uint64_t index = rig_define_action(rig, action, format, operands);
    put_bytes(&rig->body, &index, sizeof(index));
    put_data(&rig->body, operands);
}

void rig_action(struct rig *rig, enum action_kind kind, const char *format, struct data operands)
{
    add_action(rig, (struct action){ .kind = kind }, format, operands);
}

void rig_act_on(struct rig *rig, enum action_kind kind, const struct aggregation *aggregation,
                struct data operands)
{
    struct action action = { .kind = kind };
    VEC_PUSH(&rig->arena, &action.aggregations, aggregation);
    add_action(rig, action, NULL, operands);
}

void rig_printa(struct rig *rig, const char *format, ...)
{
    struct action action = { .kind = ACTION_PRINTA };
    va_list args;
    va_start(args, format);
    for (const struct aggregation *next; (next = va_arg(args, const struct aggregation *));)
        VEC_PUSH(&rig->arena, &action.aggregations, next);
    va_end(args);
    add_action(rig, action, format, NO_DATA);
}

static uint8_t *active_half(struct rig *rig, uint32_t cpu, enum buffer_kind kind, uint64_t **used)
{
    struct buffer_state *state = &rig->cpus[cpu].state->buffers[kind];
    uint64_t active = __atomic_load_n(&state->active, __ATOMIC_SEQ_CST);
    *used = &state->used[active];
    return rig->cpus[cpu].halves[kind][active];
}

uint8_t *rig_reserve(struct rig *rig, uint32_t cpu, enum buffer_kind kind, size_t size)
{
    uint64_t *used;
    uint8_t *bytes = active_half(rig, cpu, kind, &used);
    if (kind == BUFFER_AGGREGATIONS)
        bytes += rig->memory.geometry.entries_offset;
    uint64_t offset = __atomic_fetch_add(used, size, __ATOMIC_SEQ_CST);
    if (offset + size <= RIG_CAPACITY)
        return bytes + offset;
    if (offset < RIG_CAPACITY)
        memset(bytes + offset, 0, 8);
    enum drop_kind drop = kind == BUFFER_RECORDS ? DROP_RECORD : DROP_AGGREGATION;
    __atomic_fetch_add(&rig->cpus[cpu].state->drops[drop], 1, __ATOMIC_SEQ_CST);
    return NULL;
}

void rig_wrap(struct rig *rig, uint32_t clause)
{
    struct record_header header = {
        .size = (uint32_t)(sizeof(header) + rig->body.length),
        .clause = clause,
        .timestamp_ns = rig->time_ns ? rig->time_ns : monotonic_ns(),
        .probe_id = rig->probe_id,
        .cpu = rig->cpu,
    };
    chars_insert(&rig->body, 0, 0, sizeof(header));
    memcpy(rig->body.bytes, &header, sizeof(header));
}

void rig_submit(struct rig *rig)
{
    uint8_t *room = rig_reserve(rig, rig->cpu, BUFFER_RECORDS, rig->body.length);
    if (room)
        memcpy(room, rig->body.bytes, rig->body.length);
    rig->body.length = 0;
}

void rig_fire(struct rig *rig)
{
    rig_wrap(rig, 0);
    rig_submit(rig);
}

void rig_say(struct rig *rig, const char *text)
{
    rig_action(rig, ACTION_PRINTF, text, NO_DATA);
    rig_fire(rig);
}

/* A zeroed value in a new entry. Without keys it is the half's only one, so update it once. */
static uint64_t *new_value(struct rig *rig, const struct aggregation *aggregation, struct data keys)
{
    if (!keys.count) {
        uint64_t *used;
        uint8_t *half = active_half(rig, rig->cpu, BUFFER_AGGREGATIONS, &used);
        return (void *)(half + rig->schema.keyless_offsets[aggregation->index]);
    }
    struct chars key = { 0 };
    put_data(&key, keys);
    size_t value_offset = sizeof(struct aggregation_entry) + key.length;
    struct aggregation_entry entry = {
        .size = (uint32_t)value_offset + aggregation_value_words(aggregation) * 8,
        .shape = rig_define_shape(rig, aggregation, keys),
        .key_size = (uint32_t)key.length,
    };
    uint8_t *room = rig_reserve(rig, rig->cpu, BUFFER_AGGREGATIONS, entry.size);
    if (!room)
        abort();
    memcpy(room, &entry, sizeof(entry));
    memcpy(room + sizeof(entry), chars_terminated(&key), entry.key_size);
    chars_free(&key);
    return (void *)(room + value_offset);
}

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

static void add_wide(uint64_t *words, int128 addend)
{
    uint128 sum = ((uint128)words[1] << 64 | words[0]) + (uint128)addend;
    words[0] = (uint64_t)sum;
    words[1] = (uint64_t)(sum >> 64);
}

void rig_update(struct rig *rig, const struct aggregation *aggregation, struct data keys,
                int64_t value)
{
    uint64_t *words = new_value(rig, aggregation, keys);
    enum aggregating_function function = aggregation->function;
    uint64_t ordered = (uint64_t)value ^ SIGN_BIT;
    words[0]++;
    if (function == AGG_SUM || function == AGG_AVG) {
        words[1] += (uint64_t)value;
    } else if (function == AGG_MIN || function == AGG_MAX) {
        words[1] = MAX(words[1], function == AGG_MAX ? ordered : ~ordered);
    } else if (function == AGG_STDDEV) {
        add_wide(words + 1, value);
        add_wide(words + 3, (int128)value * value);
    }
}

void rig_count_in(struct rig *rig, const struct aggregation *aggregation, struct data keys,
                  size_t bucket, int64_t increment)
{
    new_value(rig, aggregation, keys)[bucket] += (uint64_t)increment;
}

struct consumer *rig_consumer(struct rig *rig)
{
    struct error err;
    if (!rig->consumer)
        rig->consumer =
            consumer_open(&rig->schema, &rig->memory, &rig->options, &rig->host, rig->path, &err);
    assert_non_null(rig->consumer);
    return rig->consumer;
}

const char *rig_read_file(struct rig *rig, const char *path)
{
    struct file_contents contents;
    struct error err;
    assert_true(file_read(&rig->arena, path, 256 * MIB, &contents, &err));
    return contents.bytes;
}

static const char *run_pass(struct rig *rig, bool (*pass)(struct consumer *, struct error *))
{
    struct error err;
    assert_true(pass(rig_consumer(rig), &err));
    const char *all = rig_read_file(rig, rig->path);
    size_t seen = MIN(rig->output_seen, strlen(all));
    rig->output_seen = strlen(all);
    return all + seen;
}

const char *rig_poll(struct rig *rig)
{
    return run_pass(rig, consumer_poll);
}

const char *rig_drain(struct rig *rig)
{
    return run_pass(rig, consumer_drain);
}

const char *rig_finish(struct rig *rig)
{
    return run_pass(rig, consumer_finish);
}

const char *rig_show(struct rig *rig)
{
    rig_fire(rig);
    return rig_poll(rig);
}

const char *rig_warnings(struct rig *rig)
{
    const char *warnings = arena_strdup(&rig->arena, chars_terminated(&rig->warnings));
    rig->warnings.length = 0;
    return warnings;
}
