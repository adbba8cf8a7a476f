#include "consumer/convert.h"

#include <time.h>

#include "consumer/escape.h"
#include "consumer/histogram.h"
#include "consumer/number.h"

static size_t limited_length(const struct conversion *conversion, const struct value *value)
{
    size_t length = value_text_length(value);
    return conversion->precision < 0 ? length : MIN(length, (size_t)conversion->precision);
}

static void convert_wide_string(struct pen *pen, const struct conversion *conversion,
                                const struct value *value)
{
    size_t unit_size = MIN(value->type->target->size, sizeof(uint32_t));
    struct reader units = { .at = value->bytes, .left = value->size };
    pen->scratch.length = 0;
    for (uint64_t unit; (unit = read_le(&units, unit_size)) != 0;) {
        size_t before = pen->scratch.length;
        put_utf8(&pen->scratch, unit);
        if (conversion->precision >= 0 && pen->scratch.length > (size_t)conversion->precision) {
            pen->scratch.length = before;
            break;
        }
    }
    pen_text(pen, pen->scratch.bytes, pen->scratch.length, value->is_traced);
}

static void convert_string(struct pen *pen, const struct conversion *conversion,
                           const struct value *value)
{
    enum type_kind kind = value->type->kind;
    if (kind == TYPE_ARRAY && conversion->flags & FORMAT_WIDE)
        convert_wide_string(pen, conversion, value);
    else if (kind == TYPE_STRING || kind == TYPE_ARRAY)
        pen_text(pen, value->bytes, limited_length(conversion, value), value->is_traced);
    else
        pen_value(pen, value);
}

static void convert_character(struct pen *pen, const struct conversion *conversion,
                              const struct value *value)
{
    pen->scratch.length = 0;
    if (conversion->flags & FORMAT_WIDE)
        put_utf8(&pen->scratch, value->word);
    else
        put_char(&pen->scratch, (char)value->word);
    pen_text(pen, pen->scratch.bytes, pen->scratch.length, value->is_traced);
}

static void convert_escaped_string(struct pen *pen, const struct conversion *conversion,
                                   const struct value *value)
{
    put_c_escaped(pen->out, value->bytes, limited_length(conversion, value));
}

static void convert_escaped_character(struct pen *pen, const struct conversion *conversion,
                                      const struct value *value)
{
    (void)conversion;
    uint8_t byte = (uint8_t)value->word;
    put_c_escaped(pen->out, &byte, 1);
}

static void convert_quoted(struct pen *pen, const struct conversion *conversion,
                           const struct value *value)
{
    size_t length = limited_length(conversion, value);
    pen->scratch.length = 0;
    put_char(&pen->scratch, '\'');
    for (size_t i = 0; i < length; i++) {
        char character = (char)value->bytes[i];
        if (character == '\'')
            put_text(&pen->scratch, "'\\'");
        put_char(&pen->scratch, character);
    }
    put_char(&pen->scratch, '\'');
    pen_text(pen, pen->scratch.bytes, pen->scratch.length, value->is_traced);
}

static void convert_address(struct pen *pen, const struct conversion *conversion,
                            const struct value *value)
{
    if (value->type->kind == TYPE_SYMBOL)
        pen_symbol(pen, value);
    else
        pen_address(pen, (struct code_address){ .is_user = conversion->letter == 'A',
                                                .address = value->word });
}

static void convert_date(struct pen *pen, const struct conversion *conversion,
                         const struct value *value)
{
    time_t seconds = value->type->is_signed ? (int64_t)value->word / (int64_t)NS_PER_S
                                            : (time_t)(value->word / NS_PER_S);
    struct tm date;
    char text[64];
    if (!localtime_r(&seconds, &date))
        return;
    size_t length = conversion->letter == 'Y'
                        ? strftime(text, sizeof(text), "%Y %b %e %T", &date)
                        : strftime(text, sizeof(text), "%a, %d %b %Y %T %Z", &date);
    if (conversion->precision >= 0)
        length = MIN(length, (size_t)conversion->precision);
    put_bytes(pen->out, text, length);
}

static void convert_stack(struct pen *pen, const struct conversion *conversion,
                          const struct value *value)
{
    pen_stack(pen, value, conversion->width ? conversion->width : pen->namer.options->stackindent);
}

typedef void converter(struct pen *pen, const struct conversion *conversion,
                       const struct value *value);

static converter *const converters[UINT8_MAX + 1] = {
    ['d'] = number_integer,
    ['i'] = number_integer,
    ['u'] = number_integer,
    ['o'] = number_integer,
    ['x'] = number_integer,
    ['X'] = number_integer,
    ['p'] = number_integer,
    ['e'] = number_float,
    ['E'] = number_float,
    ['f'] = number_float,
    ['F'] = number_float,
    ['g'] = number_float,
    ['G'] = number_float,
    ['s'] = convert_string,
    ['c'] = convert_character,
    ['S'] = convert_escaped_string,
    ['C'] = convert_escaped_character,
    ['q'] = convert_quoted,
    ['a'] = convert_address,
    ['A'] = convert_address,
    ['Y'] = convert_date,
    ['T'] = convert_date,
    ['k'] = convert_stack,
};

static void convert_value(struct pen *pen, const struct conversion *conversion,
                          const struct value *value)
{
    converter *convert = converters[(uint8_t)conversion->letter];
    size_t start = pen->out->length;
    if (convert)
        convert(pen, conversion, value);
    if (conversion->letter == 'k')
        return;
    if (conversion->flags & FORMAT_LEFT)
        align_left(pen->out, start, conversion->width);
    else
        align_right(pen->out, start, conversion->width);
}

struct cursor {
    const struct format_arguments *arguments;
    size_t next_value, next_column;
};

/* NULL if they have run out. */
static const struct value *next_value(struct cursor *cursor)
{
    const struct format_arguments *arguments = cursor->arguments;
    return cursor->next_value < arguments->count ? &arguments->values[cursor->next_value++] : NULL;
}

/* Takes the argument of a `*`. It may be traced, so it is kept within bounds. */
static int next_star(struct cursor *cursor)
{
    const struct value *value = next_value(cursor);
    int64_t number = value ? (int64_t)value->word : 0;
    return (int)MAX(MIN(number, FORMAT_MAX_WIDTH), -FORMAT_MAX_WIDTH);
}

static struct conversion fill_in(const struct format_piece *piece, struct cursor *cursor)
{
    struct conversion conversion = {
        .letter = piece->conversion,
        .flags = piece->flags,
        .size = piece->size,
        .width = (size_t)MAX(piece->width, 0),
        .precision = piece->precision,
    };
    if (piece->width == FORMAT_FROM_ARGUMENT) {
        int width = next_star(cursor);
        conversion.width = (size_t)abs(width);
        if (width < 0)
            conversion.flags |= FORMAT_LEFT;
    }
    if (piece->precision == FORMAT_FROM_ARGUMENT)
        conversion.precision = next_star(cursor);
    return conversion;
}

/* Each @ takes the next aggregation, and any beyond the last take the last again. */
static void convert_aggregation(struct pen *pen, const struct conversion *conversion,
                                struct cursor *cursor)
{
    const struct listing *listing = cursor->arguments->listing;
    size_t column = cursor->next_column;
    if (column + 1 < listing->column_count)
        cursor->next_column++;
    const struct statistic *statistic = &listing->columns[column]->statistic;
    const uint64_t *words = cursor->arguments->row->cells[column].words;
    if (statistic_is_histogram(statistic)) {
        histogram_print(pen, statistic, words);
        return;
    }
    struct value result = value_from_int64(statistic_result(statistic, words));
    convert_value(pen, conversion, &result);
}

void convert_format(struct pen *pen, const struct format *format,
                    const struct format_arguments *arguments)
{
    struct cursor cursor = { .arguments = arguments };
    for (size_t i = 0; i < format->pieces.count; i++) {
        const struct format_piece *piece = &format->pieces.items[i];
        put_bytes(pen->out, piece->text, piece->text_length);
        if (!piece->conversion)
            continue;
        struct conversion conversion = fill_in(piece, &cursor);
        if (piece->flags & FORMAT_AGGREGATION && arguments->listing) {
            convert_aggregation(pen, &conversion, &cursor);
            continue;
        }
        const struct value *value = next_value(&cursor);
        if (value)
            convert_value(pen, &conversion, value);
    }
}

char *convert_raw(struct namer namer, const struct format *format, const struct value_list *values)
{
    struct chars text = { 0 };
    struct pen pen = { .out = &text, .namer = namer, .is_raw = true };
    struct format_arguments arguments = { .values = values->items, .count = values->count };
    if (format)
        convert_format(&pen, format, &arguments);
    pen_free(&pen);
    put_char(&text, '\0');
    return text.bytes;
}
