#include "consumer/value.h"

#include "consumer/escape.h"
#include "types/construct.h"

#define WORD_SIZE sizeof(uint64_t)

void value_list_resize(struct value_list *list, size_t count)
{
    if (count > list->capacity) {
        list->items = must_realloc(list->items, count * sizeof(*list->items));
        list->capacity = count;
    }
    list->count = count;
}

void value_list_free(struct value_list *list)
{
    free(list->items);
    *list = (struct value_list){ 0 };
}

bool value_from_bytes(struct value *value, const struct type *type, const uint8_t *bytes,
                      size_t size)
{
    *value = (struct value){ .type = type, .bytes = bytes, .size = size };
    struct reader reader = { .at = bytes, .left = size };
    if (type_is_scalar(type)) {
        uint64_t word = size >= WORD_SIZE ? read_le(&reader, WORD_SIZE) : read_le(&reader, size);
        value->word = extend_bits(word, type->size * 8, type->is_signed);
    } else if (type->kind == TYPE_STACK || type->kind == TYPE_SYMBOL) {
        if (type->is_user && size)
            value->owner = read_le(&reader, WORD_SIZE);
        if (type->kind == TYPE_SYMBOL)
            value->word = read_le(&reader, WORD_SIZE);
        value->bytes = reader.at;
        value->size = reader.left;
    }
    return !reader.truncated;
}

struct value value_from_int64(int64_t number)
{
    return (struct value){ .type = &type_int64, .word = (uint64_t)number };
}

static const char *read_probe_part(struct reader *reader, enum probe_part part,
                                   const struct consumer_host *host)
{
    uint64_t id = read_le(reader, WORD_SIZE);
    if (reader->truncated || id > UINT32_MAX)
        return NULL;
    const struct probe *probe = host->probe_by_id(host->context, (uint32_t)id);
    return probe ? probe->parts[part] : NULL;
}

static const uint8_t *text_bytes(const char *text, size_t *size)
{
    *size = text ? strlen(text) : 0;
    return (const uint8_t *)text;
}

/* NULL if the field is malformed. */
static const uint8_t *read_field(struct reader *reader, const struct field *field,
                                 const struct consumer_host *host, size_t *size)
{
    switch (field->encoding) {
    case FIELD_WORD:
        *size = WORD_SIZE;
        break;
    case FIELD_FIXED:
        *size = field->size;
        break;
    case FIELD_COUNTED:
        *size = read_le(reader, WORD_SIZE);
        break;
    case FIELD_LITERAL:
        return text_bytes(field->text, size);
    case FIELD_PROBE_PART:
        return text_bytes(read_probe_part(reader, field->part, host), size);
    }
    return *size <= reader->left ? read_bytes(reader, round_up(*size, WORD_SIZE)) : NULL;
}

static void settle(struct value *value, const uint8_t *field, const struct consumer_host *host)
{
    bool is_symbol = value->type->kind == TYPE_SYMBOL;
    struct user_addresses addresses = { value->owner, field + WORD_SIZE,
                                        WORD_SIZE * (is_symbol ? 1 : value_frame_count(value)),
                                        is_symbol };
    host->settle(host->context, &addresses);
    value->owner = addresses.owner;
    if (is_symbol) {
        memcpy(&value->word, addresses.bytes, WORD_SIZE);
    } else {
        value->bytes = addresses.bytes;
        value->size = addresses.size;
    }
}

bool values_decode(struct value_list *list, const field_list *fields, struct reader *reader,
                   const struct consumer_host *host)
{
    value_list_resize(list, fields->count);
    for (size_t i = 0; i < fields->count; i++) {
        const struct field *field = &fields->items[i];
        size_t size = 0;
        const uint8_t *bytes = read_field(reader, field, host, &size);
        if (!bytes || !value_from_bytes(&list->items[i], field->type, bytes, size))
            return false;
        if (field->type->is_user && !type_is_scalar(field->type) && size && host->settle)
            settle(&list->items[i], bytes, host);
        /* A traced program chooses the names of its own functions and probes. */
        list->items[i].is_traced = field->is_traced || field->encoding == FIELD_PROBE_PART;
    }
    return true;
}

uint64_t value_frame(const struct value *stack, size_t index)
{
    uint64_t address = 0;
    if (index < stack->size / WORD_SIZE)
        memcpy(&address, stack->bytes + index * WORD_SIZE, WORD_SIZE);
    return address;
}

size_t value_frame_count(const struct value *stack)
{
    size_t count = 0;
    while (value_frame(stack, count))
        count++;
    return count;
}

long double value_as_float(const struct value *value)
{
    if (value->type->kind != TYPE_FLOAT)
        return value->type->is_signed ? (long double)(int64_t)value->word
                                      : (long double)value->word;
    union {
        float single;
        double twice;
        long double extended;
    } number;
    memset(&number, 0, sizeof(number));
    if (value->size)
        memcpy(&number, value->bytes, MIN(value->size, sizeof(number)));
    if (value->type->size == sizeof(float))
        return (long double)number.single;
    return value->type->size == sizeof(double) ? (long double)number.twice : number.extended;
}

bool value_is_text(const struct value *value)
{
    const struct type *type = value->type;
    if (type->kind != TYPE_ARRAY)
        return type->kind == TYPE_STRING;
    if (type->target->kind != TYPE_INTEGER || type->target->size != 1)
        return false;

    /* Text after the NUL is what a longer string left behind, unless nothing comes before it. */
    size_t size = MIN(value->size, type->size);
    for (size_t at = 0; at < size; at++) {
        size_t length = strnlen((const char *)value->bytes + at, size - at);
        if (length && (!value->bytes[0] || !is_plain_text(value->bytes + at, length)))
            return false;
        at += length;
    }
    return true;
}
