#include "consumer/key.h"

#define WORD_SIZE sizeof(uint64_t)
#define ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static uint64_t traced_bit(size_t part)
{
    return UINT64_C(1) << MIN(part, 63);
}

static void put_word(struct chars *out, uint64_t word)
{
    put_bytes(out, &word, sizeof(word));
}

static void put_contents(struct chars *out, const struct type *type, const struct value *value,
                         struct namer namer)
{
    if (type->kind == TYPE_STRING) {
        /* A literal can be longer than any copy of it. */
        size_t length = value_text_length(value);
        put_bytes(out, value->bytes, type->size ? MIN(length, type->size - 1) : length);
    } else if (type->kind == TYPE_SYMBOL) {
        put_symbol_name(out, namer, value);
    } else if (type->kind == TYPE_STACK) {
        if (type->is_user)
            put_word(out, value->owner);
        put_bytes(out, value->bytes, value_frame_count(value) * WORD_SIZE);
    } else {
        put_bytes(out, value->bytes, MIN(value->size, type->size));
    }
}

struct key key_encode(struct chars *storage, const struct aggregation *aggregation,
                      const struct value *values, struct namer namer)
{
    struct key key = { 0 };
    storage->length = 0;
    for (size_t i = 0; i < aggregation->keys.count; i++) {
        const struct type *type = aggregation->keys.items[i];
        if (values[i].is_traced)
            key.traced_parts |= traced_bit(i);
        if (type_is_scalar(type)) {
            put_word(storage, extend_bits(values[i].word, type->size * 8, type->is_signed));
            continue;
        }
        put_word(storage, 0);
        size_t start = storage->length;
        put_contents(storage, type, &values[i], namer);
        uint64_t size = storage->length - start;
        memcpy(storage->bytes + start - WORD_SIZE, &size, WORD_SIZE);
    }
    key.size = storage->length;
    key.bytes = (const uint8_t *)chars_terminated(storage);
    return key;
}

static struct value read_part(struct reader *reader, const struct type *type)
{
    size_t size = type_is_scalar(type) ? WORD_SIZE : read_le(reader, WORD_SIZE);
    const uint8_t *bytes = read_bytes(reader, size);
    struct value value = { .type = type, .bytes = bytes, .size = bytes ? size : 0 };
    if (type->kind == TYPE_SYMBOL)
        value.is_named = true;
    else
        value_from_bytes(&value, type, bytes, value.size);
    return value;
}

void key_decode(struct value_list *values, const struct aggregation *aggregation, struct key key)
{
    struct reader reader = { .at = key.bytes, .left = key.size };
    value_list_resize(values, aggregation->keys.count);
    for (size_t i = 0; i < values->count; i++) {
        values->items[i] = read_part(&reader, aggregation->keys.items[i]);
        values->items[i].is_traced = key.traced_parts & traced_bit(i);
    }
}

static int compare_parts(const struct value *a, const struct value *b)
{
    if (type_is_scalar(a->type))
        return a->type->is_signed ? ORDER_OF((int64_t)a->word, (int64_t)b->word)
                                  : ORDER_OF(a->word, b->word);
    if (a->owner != b->owner)
        return ORDER_OF(a->owner, b->owner);
    size_t common = MIN(a->size, b->size);
    int order = common ? memcmp(a->bytes, b->bytes, common) : 0;
    return order ? ORDER_OF(order, 0) : ORDER_OF(a->size, b->size);
}

int key_compare(const struct aggregation *aggregation, struct key a, struct key b, size_t first)
{
    struct reader a_reader = { .at = a.bytes, .left = a.size };
    struct reader b_reader = { .at = b.bytes, .left = b.size };
    int order_before_first = 0;
    for (size_t i = 0; i < aggregation->keys.count; i++) {
        struct value a_part = read_part(&a_reader, aggregation->keys.items[i]);
        struct value b_part = read_part(&b_reader, aggregation->keys.items[i]);
        int order = compare_parts(&a_part, &b_part);
        if (order && i >= first)
            return order;
        if (!order_before_first)
            order_before_first = order;
    }
    return order_before_first;
}
