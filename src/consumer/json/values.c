#include "consumer/json/values.h"

#include <float.h>
#include <math.h>

#include "consumer/escape.h"
#include "consumer/parts.h"

/*
 * A byte that is not UTF-8 becomes this plus its value: a private-use character. Lone surrogates
 * would do the same job, but strict parsers refuse them.
 */
#define RAW_BYTE_BASE 0xef00

__extension__ typedef unsigned __int128 uint128;

void json_writer_free(struct json_writer *writer)
{
    chars_free(&writer->scratch);
    frame_list_free(&writer->frames);
}

static void put_code_unit(struct chars *out, uint32_t unit)
{
    static const char letters[] = { ['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\t'] = 't' };
    put_char(out, '\\');
    if (unit < sizeof(letters) && letters[unit]) {
        put_char(out, letters[unit]);
        return;
    }
    put_char(out, 'u');
    for (int shift = 12; shift >= 0; shift -= 4)
        put_hex(out, unit >> shift & 0xf);
}

/* Returns the number of bytes that it took. */
static size_t put_unusual(struct chars *out, const uint8_t *bytes, size_t left)
{
    struct character character = next_character(bytes, left);
    uint32_t code_point = character.code_point;
    bool looks_raw = code_point >= RAW_BYTE_BASE + 0x80 && code_point <= RAW_BYTE_BASE + 0xff;
    if (!character.is_valid || looks_raw) {
        for (size_t i = 0; i < character.size; i++)
            put_code_unit(out, RAW_BYTE_BASE + bytes[i]);
    } else if (code_point < 0xa0 || is_line_separator(code_point)) {
        put_code_unit(out, code_point);
    } else {
        put_bytes(out, bytes, character.size);
    }
    return character.size;
}

static bool is_usual(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

void put_json_string(struct chars *out, const void *bytes, size_t size)
{
    const uint8_t *text = bytes;
    put_char(out, '"');
    for (size_t at = 0; at < size;) {
        size_t start = at;
        while (at < size && is_usual(text[at]))
            at++;
        put_bytes(out, text + start, at - start);
        if (at < size)
            at += put_unusual(out, text + at, size - at);
    }
    put_char(out, '"');
}

void put_json_text(struct chars *out, const char *text)
{
    if (text)
        put_json_string(out, text, strlen(text));
    else
        put_text(out, "null");
}

void put_json_address(struct chars *out, uint64_t address)
{
    put_text(out, "\"0x");
    put_hex(out, address);
    put_char(out, '"');
}

void put_json_probe(struct chars *out, const struct probe *probe)
{
    static const char *const members[PROBE_PART_COUNT] = { ",\"provider\":", ",\"module\":",
                                                           ",\"function\":", ",\"name\":" };
    put_text(out, ",\"probe\":{\"id\":");
    put_unsigned(out, probe->id);
    for (size_t i = 0; i < PROBE_PART_COUNT; i++) {
        put_text(out, members[i]);
        put_json_text(out, probe->parts[i]);
    }
    put_char(out, '}');
}

static void put_wide_digits(struct chars *out, uint128 number)
{
    if (number >= 10)
        put_wide_digits(out, number / 10);
    put_char(out, (char)('0' + number % 10));
}

static void put_integer(struct chars *out, const struct value *value)
{
    uint128 wide;
    if (value->type->size == sizeof(wide) && value->size >= sizeof(wide)) {
        memcpy(&wide, value->bytes, sizeof(wide));
        bool is_negative = value->type->is_signed && wide >> 127;
        put_repeated(out, '-', is_negative);
        put_wide_digits(out, is_negative ? -wide : wide);
    } else if (value->type->is_signed) {
        put_signed(out, (int64_t)value->word);
    } else {
        put_unsigned(out, value->word);
    }
}

static void put_float(struct chars *out, const struct value *value)
{
    double number = (double)value_as_float(value);
    if (!isfinite(number)) {
        put_text(out, "null");
        return;
    }
    char digits[32];
    int precision = value->type->size == sizeof(float) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    (void)snprintf(digits, sizeof(digits), "%.*g", precision, number);
    put_text(out, digits);
}

static void put_stack(struct json_writer *writer, const struct value *stack)
{
    struct chars *out = writer->out;
    frames_of(&writer->frames, writer->namer, stack);
    put_text(out, "{\"frames\":[");
    for (size_t i = 0; i < writer->frames.count; i++) {
        const struct frame *frame = &writer->frames.items[i];
        put_json_separator(out);
        put_text(out, "{\"address\":");
        put_json_address(out, frame->address);
        put_text(out, ",\"module\":");
        put_json_text(out, frame->name.module);
        put_text(out, ",\"function\":");
        put_json_text(out, frame->name.function);
        put_text(out, ",\"offset\":");
        if (frame->name.function)
            put_unsigned(out, frame->name.offset);
        else
            put_text(out, "null");
        put_char(out, '}');
    }
    put_text(out, writer->frames.is_cut_short ? "],\"cut_short\":true}" : "],\"cut_short\":false}");
}

static void put_nested(struct json_writer *writer, const struct value *value, size_t depth);

/* Those of an anonymous member count as the outer structure's, as in C. */
static void put_members(struct json_writer *writer, const struct value *whole, size_t depth)
{
    struct member_list members = type_members(whole->type);
    for (size_t i = 0; i < members.count && depth <= MAX_PART_DEPTH; i++) {
        const struct member *member = &members.items[i];
        struct value part;
        bool is_recorded = true;
        if (member->width_bits)
            part = bit_field_of(whole, member);
        else
            is_recorded = part_of(whole, member->type, member->offset_bits / 8, &part);

        if (!member->name[0]) {
            if (is_recorded && type_is_record(member->type))
                put_members(writer, &part, depth + 1);
            continue;
        }
        put_json_separator(writer->out);
        put_json_text(writer->out, member->name);
        put_char(writer->out, ':');
        if (is_recorded)
            put_nested(writer, &part, depth + 1);
        else
            put_text(writer->out, "null");
    }
}

/* Text ends at its NUL. Anything else keeps all but the NULs at its end. */
static void put_characters(struct chars *out, const struct value *array)
{
    size_t size = MIN(array->size, array->type->size);
    if (value_is_text(array))
        size = MIN(size, value_text_length(array));
    while (size && !array->bytes[size - 1])
        size--;
    put_json_string(out, array->bytes, size);
}

static void put_elements(struct json_writer *writer, const struct value *array, size_t depth)
{
    const struct type *type = array->type->target;
    struct value element;
    put_char(writer->out, '[');
    for (uint64_t i = 0;
         i < array->type->count && type->size && part_of(array, type, i * type->size, &element);
         i++) {
        put_json_separator(writer->out);
        put_nested(writer, &element, depth + 1);
    }
    put_char(writer->out, ']');
}

static void put_nested(struct json_writer *writer, const struct value *value, size_t depth)
{
    struct chars *out = writer->out;
    switch (depth > MAX_PART_DEPTH ? TYPE_VOID : value->type->kind) {
    case TYPE_INTEGER:
    case TYPE_ENUM:
        put_integer(out, value);
        break;
    case TYPE_POINTER:
        put_json_address(out, value->word);
        break;
    case TYPE_FLOAT:
        put_float(out, value);
        break;
    case TYPE_STRING:
        put_json_string(out, value->bytes, value_text_length(value));
        break;
    case TYPE_ARRAY:
        if (is_character(value->type->target))
            put_characters(out, value);
        else
            put_elements(writer, value, depth);
        break;
    case TYPE_STRUCT:
    case TYPE_UNION:
        put_char(out, '{');
        put_members(writer, value, depth);
        put_char(out, '}');
        break;
    case TYPE_STACK:
        put_stack(writer, value);
        break;
    case TYPE_SYMBOL:
        writer->scratch.length = 0;
        put_symbol_name(&writer->scratch, writer->namer, value);
        put_json_string(out, writer->scratch.bytes, writer->scratch.length);
        break;
    case TYPE_VOID:
    case TYPE_FUNCTION:
        put_text(out, "null");
        break;
    }
}

void json_value(struct json_writer *writer, const struct value *value)
{
    put_nested(writer, value, 0);
}

void json_values(struct json_writer *writer, const struct value_list *values)
{
    put_char(writer->out, '[');
    for (size_t i = 0; i < values->count; i++) {
        put_json_separator(writer->out);
        json_value(writer, &values->items[i]);
    }
    put_char(writer->out, ']');
}

static void put_bucket(struct chars *out, const struct statistic *statistic, size_t bucket,
                       int64_t count)
{
    const int64_t *values = statistic->bucket_values;
    bool is_linear = statistic->aggregation->function == AGG_LQUANTIZE;
    put_text(out, "{\"min\":");
    if (bucket == 0)
        put_text(out, "null");
    else
        put_signed(out, is_linear || values[bucket] > 0 ? values[bucket] : values[bucket - 1] + 1);
    put_text(out, ",\"max\":");
    if (bucket + 1 == statistic->word_count)
        put_text(out, "null");
    else
        put_signed(out, is_linear || values[bucket] >= 0 ? values[bucket + 1] - 1 : values[bucket]);
    put_text(out, ",\"count\":");
    put_signed(out, statistic_normalize(statistic, count));
    put_char(out, '}');
}

void put_json_statistic(struct chars *out, const struct statistic *statistic, const uint64_t *words)
{
    if (!statistic_is_histogram(statistic)) {
        put_signed(out, statistic_result(statistic, words));
        return;
    }
    put_char(out, '[');
    for (size_t i = 0; i < statistic->word_count; i++) {
        if (!words[i])
            continue;
        put_json_separator(out);
        put_bucket(out, statistic, i, (int64_t)words[i]);
    }
    put_char(out, ']');
}
