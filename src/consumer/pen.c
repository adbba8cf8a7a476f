#include "consumer/pen.h"

#include "consumer/escape.h"
#include "consumer/frames.h"

#define DUMP_ROW_SIZE 16
#define DUMP_OFFSET_WIDTH 10
#define SYMBOL_WIDTH 50

void pen_free(struct pen *pen)
{
    chars_free(&pen->scratch);
    arena_free(&pen->arena);
}

void pen_text(struct pen *pen, const void *bytes, size_t size, bool is_traced)
{
    if (is_traced && !pen->is_raw && !pen->namer.options->rawstrings)
        put_harmless(pen->out, bytes, size);
    else
        put_bytes(pen->out, bytes, size);
}

void pen_scalar(struct pen *pen, const struct value *value)
{
    if (value->type->is_signed)
        put_signed(pen->out, (int64_t)value->word);
    else
        put_unsigned(pen->out, value->word);
}

void pen_address(struct pen *pen, struct code_address code)
{
    pen->scratch.length = 0;
    put_address_name(&pen->scratch, pen->namer, code, SYMBOL_ADDRESS);
    pen_text(pen, pen->scratch.bytes, pen->scratch.length, true);
}

void pen_symbol(struct pen *pen, const struct value *symbol)
{
    pen->scratch.length = 0;
    put_symbol_name(&pen->scratch, pen->namer, symbol);
    pen_text(pen, pen->scratch.bytes, pen->scratch.length, true);
}

void pen_stack(struct pen *pen, const struct value *stack, size_t indent)
{
    put_char(pen->out, '\n');
    struct frame_list frames = { 0 };
    frames_of(&frames, pen->namer, stack);
    for (size_t i = 0; i < frames.count + frames.is_cut_short; i++) {
        put_repeated(pen->out, ' ', MIN(indent, FORMAT_MAX_WIDTH));
        pen->scratch.length = 0;
        if (i < frames.count)
            put_name(&pen->scratch, frames.items[i].name, frames.items[i].address, SYMBOL_ADDRESS);
        else
            put_text(&pen->scratch, CUT_SHORT_MARK);
        pen_text(pen, pen->scratch.bytes, pen->scratch.length, true);
        put_char(pen->out, '\n');
    }
    frame_list_free(&frames);
}

static void put_dump_row(struct chars *out, size_t offset, const uint8_t *bytes, size_t count)
{
    size_t start = out->length;
    put_hex(out, offset);
    align_right(out, start, DUMP_OFFSET_WIDTH);
    put_char(out, ':');
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = bytes[i];
        put_text(out, byte < 0x10 ? " 0" : " ");
        put_hex(out, byte);
    }
    put_repeated(out, ' ', (DUMP_ROW_SIZE - count) * 3 + 2);
    for (size_t i = 0; i < count; i++) {
        uint8_t byte = bytes[i];
        put_char(out, (char)(byte >= ' ' && byte <= '~' ? byte : '.'));
    }
    put_char(out, '\n');
}

void pen_hex_dump(struct pen *pen, const uint8_t *bytes, size_t size)
{
    put_text(pen->out,
             "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n");
    for (size_t offset = 0; offset < size; offset += DUMP_ROW_SIZE)
        put_dump_row(pen->out, offset, bytes + offset, MIN(size - offset, DUMP_ROW_SIZE));
}

static bool is_number(const struct type *type)
{
    return type->kind == TYPE_FLOAT || (type_is_scalar(type) && type->size <= sizeof(uint64_t));
}

bool pen_needs_lines(const struct value *value)
{
    return !is_number(value->type) && value->type->kind != TYPE_SYMBOL && !value_is_text(value);
}

void pen_value(struct pen *pen, const struct value *value)
{
    const struct type *type = value->type;
    if (type->kind == TYPE_FLOAT) {
        char digits[64];
        (void)snprintf(digits, sizeof(digits), "%Lg", value_as_float(value));
        put_text(pen->out, digits);
    } else if (is_number(type)) {
        pen_scalar(pen, value);
    } else if (type->kind == TYPE_SYMBOL) {
        pen_symbol(pen, value);
    } else if (type->kind == TYPE_STACK) {
        pen_stack(pen, value, pen->namer.options->stackindent);
    } else if (value_is_text(value)) {
        pen_text(pen, value->bytes, value_text_length(value), value->is_traced);
    } else {
        pen_hex_dump(pen, value->bytes, MIN(value->size, type->size));
    }
}

void pen_column(struct pen *pen, const struct value *value, const struct column_widths *widths)
{
    const struct type *type = value->type;
    if (pen_needs_lines(value)) {
        pen_value(pen, value);
        return;
    }
    put_text(pen->out, is_number(type) ? " " : "  ");
    size_t start = pen->out->length;
    pen_value(pen, value);
    if (is_number(type)) {
        const uint8_t *by_size =
            type->is_signed ? widths->signed_by_size : widths->unsigned_by_size;
        align_right(pen->out, start,
                    by_size[(type->size > 1) + (type->size > 2) + (type->size > 4)]);
    } else {
        align_left(pen->out, start, type->kind == TYPE_SYMBOL ? SYMBOL_WIDTH : widths->text);
    }
}
