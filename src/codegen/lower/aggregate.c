/*
 * Updating an aggregation, in the layout of runtime/layout.h.
 *
 * A short key is hashed and compared with the head of its chain in line; a routine does the rest.
 * Buckets are worked out without branches, which would mispredict and multiply the verifier's
 * paths.
 */
#include <string.h>

#include "codegen/lower/lower.h"

#define LONGEST_INLINE_KEY 64
#define ENTRY_SHAPE ((int64_t)offsetof(struct aggregation_entry, shape))

/* The value that is being updated. */
struct target {
    struct ir_value half_index, offset; /* as routines take it */
    struct ir_value half, pointer;
};

static uint32_t intern_shape(struct lower *l, struct key_shape shape)
{
    struct unit *unit = l->unit;
    const char *key = arena_printf(unit->arena, "%u", shape.aggregation->index);
    VEC_EACH (field, &shape.fields) {
        const char *text = field->text ? field->text : "";
        key = arena_printf(unit->arena, "%s,%d %d %u %d %zu %s", key, field->encoding,
                           field->is_traced, field->size, field->part, strlen(text), text);
    }
    struct table_entry *entry = table_slot(unit->arena, &unit->key_shapes, key, strlen(key));
    if (!entry->value) {
        uint32_t index = (uint32_t)unit->schema.key_shapes.count;
        entry->value = arena_copy(unit->arena, &index, sizeof(index));
        VEC_PUSH(unit->arena, &unit->schema.key_shapes, shape);
    }
    return *(const uint32_t *)entry->value;
}

static uint64_t value_size(const struct aggregation *aggregation)
{
    return (uint64_t)aggregation_value_words(aggregation) * WORD;
}

/* Leaves the key in the key area, after room for the entry's shape and key size. */
static struct writer write_key(struct lower *l, const struct expr *expr, uint32_t *shape_index)
{
    struct writer key = { .area = SETTING_key_offset, .origin = WORD, .size_at = 4 };
    struct key_shape shape = { expr->aggregation };
    for (size_t i = 0; i < expr->aggregation->keys.count; i++)
        VEC_PUSH(l->unit->arena, &shape.fields, write_field(l, &key, expr->operands[i]));
    *shape_index = intern_shape(l, shape);

    struct demands *demands = &l->unit->demands;
    demands->largest_key = MAX(demands->largest_key, WORD + key.bound);
    demands->all_entries +=
        sizeof(struct aggregation_entry) + key.bound + value_size(expr->aggregation);
    return key;
}

static struct ir_value within_half(struct lower *l, struct ir_value half, struct ir_value offset)
{
    offset = ir_binary(l->ir, IR_CLAMP, offset, setting(l, SETTING_entries_end));
    return ir_binary(l->ir, IR_ADD, half, ir_immediate(l->ir, IR_AND, offset, -WORD));
}

/* Sets `entry` and jumps to `found` if the key heads its chain. Gives the hash. */
static struct ir_value try_chain_head(struct lower *l, const struct writer *key, uint64_t header,
                                      struct ir_value half, struct ir_value entry, ir_label found)
{
    struct ir_function *ir = l->ir;
    struct ir_value words = writer_start(l, key).base;
    struct ir_value hash = ir_unsigned(hash_word(0, header));
    for (int64_t at = WORD; at <= key->fixed; at += WORD) {
        hash = ir_binary(ir, IR_XOR, hash, ir_load(ir, words, at, WORD));
        hash = ir_binary(ir, IR_MULTIPLY, hash, ir_unsigned(HASH_MULTIPLIER));
        hash = ir_binary(ir, IR_XOR, hash, ir_immediate(ir, IR_SHIFT_RIGHT, hash, 32));
    }
    struct ir_value bucket = ir_binary(ir, IR_AND, hash, setting(l, SETTING_index_mask));
    bucket = ir_immediate(ir, IR_MULTIPLY, bucket, 4);
    bucket = ir_binary(ir, IR_ADD, bucket, setting(l, SETTING_index_offset));
    ir_label missed = ir_new_label(ir);
    ir_move(ir, entry, ir_load(ir, ir_binary(ir, IR_ADD, half, bucket), 0, 4));
    ir_jump_if_zero(ir, entry, missed);

    struct ir_value candidate = within_half(l, half, entry);
    struct ir_value difference =
        ir_binary(ir, IR_XOR, ir_load(ir, candidate, ENTRY_SHAPE, WORD), ir_unsigned(header));
    for (int64_t at = WORD; at <= key->fixed; at += WORD) {
        struct ir_value word = ir_load(ir, candidate, ENTRY_SHAPE + at, WORD);
        word = ir_binary(ir, IR_XOR, word, ir_load(ir, words, at, WORD));
        difference = ir_binary(ir, IR_OR, difference, word);
    }
    ir_jump_if_zero(ir, difference, found);
    ir_bind(ir, missed);
    return hash;
}

/* Gives the offset of the value in the half. */
static struct ir_value find_entry(struct lower *l, const struct aggregation *aggregation,
                                  struct writer key, uint32_t shape, struct target target,
                                  ir_label dropped)
{
    struct ir_function *ir = l->ir;
    bool is_short = !key.is_dynamic && key.fixed <= LONGEST_INLINE_KEY;
    struct ir_value key_size = ir_constant(key.fixed);
    struct ir_value entry = ir_new_register(ir);
    struct ir_value hash = ir_constant(0);
    ir_label found = ir_new_label(ir);
    if (is_short)
        hash =
            try_chain_head(l, &key, (uint64_t)key.fixed << 32 | shape, target.half, entry, found);
    writer_flush(l, &key);
    ir_store(ir, writer_start(l, &key).base, 0, 4, ir_constant(shape));
    ir_move(ir, entry,
            CALL(l, find_entry, setting(l, SETTING_key_offset), target.half_index, hash,
                 ir_unsigned(value_size(aggregation))));
    ir_jump_if_zero(ir, entry, dropped);
    ir_bind(ir, found);
    if (!is_short)
        key_size = ir_load(ir, writer_start(l, &key).base, key.size_at, 4);
    return ir_binary(ir, IR_ADD, entry,
                     ir_immediate(ir, IR_ADD, key_size, sizeof(struct aggregation_entry)));
}

/* Fills in the bits below the highest, and tells the 65 results apart by a de Bruijn multiplier. */
static struct ir_value bit_length(struct lower *l, struct ir_value magnitude)
{
    const uint64_t multiplier = UINT64_C(0x03f79d71b4cb0a89);
    enum {
        INDEX_SHIFT = 57
    };
    uint8_t lengths[1 << (64 - INDEX_SHIFT)] = { 0 };
    for (unsigned length = 1; length <= 64; length++)
        lengths[(UINT64_MAX >> (64 - length)) * multiplier >> INDEX_SHIFT] =
            (uint8_t)MIN(length, QUANTIZE_ZERO);
    for (int shift = 1; shift < 64; shift *= 2)
        magnitude = ir_binary(l->ir, IR_OR, magnitude,
                              ir_immediate(l->ir, IR_SHIFT_RIGHT, magnitude, shift));
    struct ir_value index = ir_binary(l->ir, IR_MULTIPLY, magnitude, ir_unsigned(multiplier));
    return load_constant(l, storage_constant(&l->unit->storage, lengths, sizeof(lengths)),
                         ir_immediate(l->ir, IR_SHIFT_RIGHT, index, INDEX_SHIFT), 1);
}

/* How many of llquantize()'s bounds the magnitude reaches, by binary search. */
static struct ir_value bounds_reached(struct lower *l, const struct aggregation *aggregation,
                                      struct ir_value magnitude)
{
    struct ir_function *ir = l->ir;
    uint32_t count = llquantize_bounds(aggregation, NULL);
    uint64_t padded = power_of_two_at_least(count + 1);
    AUTO_FREE int64_t *lasts = must_calloc(padded, sizeof(int64_t));
    llquantize_bounds(aggregation, lasts);
    for (uint64_t i = 0; i < padded; i++)
        lasts[i] = i < count ? lasts[i] - 1 : INT64_MAX;
    uint64_t table = storage_constant(&l->unit->storage, lasts, padded * sizeof(int64_t));

    /* The magnitude of INT64_MIN is brought within range. */
    magnitude = ir_binary(ir, IR_ADD, magnitude, sign_of(l, magnitude));
    struct ir_value offset = ir_constant(0);
    for (int64_t step = (int64_t)padded / 2 * WORD; step >= WORD; step /= 2) {
        struct ir_value last = load_constant(l, table + (uint64_t)step - WORD, offset, WORD);
        struct ir_value is_past =
            ir_immediate(ir, IR_SHIFT_RIGHT, ir_binary(ir, IR_SUBTRACT, last, magnitude), 63);
        offset = ir_binary(ir, IR_ADD, offset, ir_immediate(ir, IR_MULTIPLY, is_past, step));
    }
    return ir_immediate(ir, IR_DIVIDE, offset, WORD);
}

static struct ir_value linear_bucket(struct lower *l, const struct aggregation *aggregation,
                                     struct ir_value value)
{
    struct ir_function *ir = l->ir;
    struct ir_value bucket = ir_new_register(ir);
    ir_label done = ir_new_label(ir);
    ir_move(ir, bucket, ir_constant(0));
    ir_branch(ir, value, IR_LESS, ir_constant(aggregation->low), done);
    ir_move(ir, bucket, ir_constant(aggregation_value_words(aggregation) - 1));
    ir_branch(ir, value, IR_NOT_LESS, ir_constant(aggregation->high), done);
    struct ir_value above = ir_immediate(ir, IR_SUBTRACT, value, aggregation->low);
    ir_move(ir, bucket,
            ir_immediate(ir, IR_ADD, ir_immediate(ir, IR_DIVIDE, above, aggregation->step), 1));
    ir_bind(ir, done);
    return conceal(l, bucket);
}

static struct ir_value bucket_of(struct lower *l, const struct aggregation *aggregation,
                                 struct ir_value value)
{
    if (aggregation->function == AGG_LQUANTIZE)
        return linear_bucket(l, aggregation, value);
    struct ir_value sign = sign_of(l, value);
    struct ir_value magnitude = negate_if(l, value, sign);
    struct ir_value distance = aggregation->function == AGG_QUANTIZE
                                   ? bit_length(l, magnitude)
                                   : bounds_reached(l, aggregation, magnitude);
    return ir_immediate(l->ir, IR_ADD, negate_if(l, distance, sign),
                        aggregation_value_words(aggregation) / 2);
}

/* Adds a 128-bit number to the two words at `offset`. */
static void add_wide(struct lower *l, struct ir_value pointer, int32_t offset, struct ir_value low,
                     struct ir_value high)
{
    struct ir_function *ir = l->ir;
    ir_label no_carry = ir_new_label(ir);
    ir_atomic_add(ir, pointer, offset + WORD, WORD, high);
    struct ir_value old =
        IR_PRODUCE(ir, IR_ATOMIC_ADD, .detail = WORD, .offset = offset, IR_OPERANDS(pointer, low));
    ir_branch(ir, ir_binary(ir, IR_ADD, old, low), IR_NOT_BELOW, old, no_carry);
    ir_atomic_add(ir, pointer, offset + WORD, WORD, ir_constant(1));
    ir_bind(ir, no_carry);
}

static void add_for_deviation(struct lower *l, struct ir_value pointer, struct ir_value value)
{
    struct ir_function *ir = l->ir;
    struct ir_value sign = sign_of(l, value);
    add_wide(l, pointer, WORD, value, sign);

    /* With halves h and l, the square is h*h << 64 plus h*l << 33 plus l*l. */
    struct ir_value magnitude = negate_if(l, value, sign);
    struct ir_value low = ir_extend(ir, magnitude, 32, false);
    struct ir_value high = ir_immediate(ir, IR_SHIFT_RIGHT, magnitude, 32);
    struct ir_value carry =
        ir_immediate(ir, IR_SHIFT_RIGHT, ir_binary(ir, IR_MULTIPLY, low, low), 33);
    carry = ir_binary(ir, IR_ADD, carry, ir_binary(ir, IR_MULTIPLY, high, low));
    carry = ir_immediate(ir, IR_SHIFT_RIGHT, carry, 31);
    struct ir_value upper = ir_binary(ir, IR_ADD, carry, ir_binary(ir, IR_MULTIPLY, high, high));
    add_wide(l, pointer, 3 * WORD, ir_binary(ir, IR_MULTIPLY, value, value), upper);
}

static void keep_extreme(struct lower *l, struct target target, struct ir_value value,
                         bool is_least)
{
    ir_label kept = ir_new_label(l->ir);
    value = ir_binary(l->ir, IR_XOR, value, ir_unsigned(is_least ? ~SIGN_BIT : SIGN_BIT));
    ir_branch(l->ir, ir_load(l->ir, target.pointer, WORD, WORD), IR_NOT_BELOW, value, kept);
    CALL(l, raise_word, target.half_index, ir_immediate(l->ir, IR_ADD, target.offset, WORD), value);
    ir_bind(l->ir, kept);
}

/* For a histogram, `value` is the bucket. */
static void update(struct lower *l, const struct aggregation *aggregation, struct target target,
                   struct ir_value value, struct ir_value increment)
{
    enum aggregating_function function = aggregation->function;
    if (function >= AGG_QUANTIZE) {
        value = ir_immediate(l->ir, IR_CLAMP, value, aggregation_value_words(aggregation) - 1);
        target.pointer =
            ir_binary(l->ir, IR_ADD, target.pointer, ir_immediate(l->ir, IR_MULTIPLY, value, WORD));
    }
    ir_atomic_add(l->ir, target.pointer, 0, WORD, increment);
    if (function == AGG_SUM || function == AGG_AVG)
        ir_atomic_add(l->ir, target.pointer, WORD, WORD, value);
    else if (function == AGG_MIN || function == AGG_MAX)
        keep_extreme(l, target, value, function == AGG_MIN);
    else if (function == AGG_STDDEV)
        add_for_deviation(l, target.pointer, value);
}

static bool is_aggregate(const struct expr *expr, const void *unused)
{
    (void)unused;
    return expr->kind == EXPR_AGGREGATE;
}

static struct target choose_half(struct lower *l, const struct aggregation *aggregation,
                                 ir_label missing)
{
    struct ir_function *ir = l->ir;
    struct ir_value cpu = ir_get(ir, IR_CONTEXT, BUILTIN_CPU);
    struct target target = { .half_index = ir_immediate(ir, IR_MULTIPLY, cpu, 2) };
    /* The consumer waits for the slots, so that it also finds a clause's several updates whole. */
    if (!aggregation_is_simple(aggregation) ||
        count_in_clause(l->enabling->clause, is_aggregate) > 1) {
        scratch_pointer(l);
        struct ir_value active =
            ir_load(ir, l->cpu_state,
                    offsetof(struct cpu_state, buffers[BUFFER_AGGREGATIONS].active), WORD);
        target.half_index = ir_binary(ir, IR_ADD, target.half_index, active);
    }
    target.half =
        IR_PRODUCE(ir, IR_MEMORY, .detail = MAP_aggregations, IR_OPERANDS(target.half_index));
    ir_jump_if_zero(ir, target.half, missing);
    return target;
}

void lower_aggregate(struct lower *l, const struct expr *expr)
{
    const struct aggregation *aggregation = expr->aggregation;
    size_t key_count = aggregation->keys.count;
    struct demands *demands = &l->unit->demands;
    demands->largest_value = MAX(demands->largest_value, value_size(aggregation));
    uint32_t shape = 0;
    struct writer key = key_count ? write_key(l, expr, &shape) : (struct writer){ 0 };
    struct ir_value value = optional_operand(l, expr, key_count, 0);
    if (aggregation->function >= AGG_QUANTIZE)
        value = bucket_of(l, aggregation, value);
    struct held held = hold(l, value);
    struct ir_value increment = optional_operand(l, expr, key_count + 1, 1);
    value = release(l, held);
    if (aggregation->function == AGG_COUNT && l->firing->event.has_weight)
        increment = ir_get(l->ir, IR_ARGUMENT, 1);

    ir_label done = ir_new_label(l->ir);
    struct target target = choose_half(l, aggregation, done);
    target.offset = key_count ? find_entry(l, aggregation, key, shape, target, done)
                              : ir_constant(l->unit->schema.keyless_offsets[aggregation->index]);
    target.pointer = within_half(l, target.half, target.offset);
    update(l, aggregation, target, value, increment);
    ir_bind(l->ir, done);
}
