#include "consumer/escape.h"

#define REPLACEMENT_CHARACTER 0xfffd

static bool is_printable_ascii(uint8_t byte)
{
    return byte >= ' ' && byte < 0x7f;
}

static bool is_control(uint32_t code_point)
{
    if (code_point < ' ')
        return code_point != '\n' && code_point != '\t';
    return code_point >= 0x7f && code_point < 0xa0;
}

static bool is_scalar_value(uint64_t code_point)
{
    return code_point < 0xd800 || (code_point >= 0xe000 && code_point <= 0x10ffff);
}

struct character next_character(const uint8_t *bytes, size_t left)
{
    static const uint32_t least_for_size[] = { 0, 0, 0x80, 0x800, 0x10000 };
    uint8_t lead = bytes[0];
    struct character lone = { .code_point = lead, .size = 1, .is_valid = lead < 0x80 };
    if (lead < 0xc0 || lead >= 0xf8)
        return lone;

    size_t size = (size_t)2 + (lead >= 0xe0) + (lead >= 0xf0);
    if (size > left)
        return lone;
    uint32_t code_point = lead & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return lone;
        code_point = code_point << 6 | (bytes[i] & 0x3fU);
    }
    if (code_point < least_for_size[size] || !is_scalar_value(code_point))
        return lone;
    return (struct character){ .code_point = code_point, .size = size, .is_valid = true };
}

static void put_escape(struct chars *out, uint8_t byte)
{
    put_char(out, '\\');
    if (byte >= '\a' && byte <= '\r') {
        put_char(out, "abtnvfr"[byte - '\a']);
        return;
    }
    for (int shift = 6; shift >= 0; shift -= 3)
        put_char(out, (char)('0' + (byte >> shift & 7)));
}

static bool is_harmful(struct character character)
{
    return is_control(character.code_point);
}

static bool is_unfit_for_label(struct character character)
{
    uint32_t code_point = character.code_point;
    return !character.is_valid || code_point < ' ' || is_control(code_point) ||
           is_line_separator(code_point) || code_point == 0xfffe || code_point == 0xffff;
}

static inline void put_escaping(struct chars *out, const uint8_t *bytes, size_t size,
                                bool (*needs_escape)(struct character))
{
    size_t at = 0;
    while (at < size && is_printable_ascii(bytes[at]))
        at++;
    put_bytes(out, bytes, at);

    while (at < size) {
        struct character character = next_character(bytes + at, size - at);
        if (needs_escape(character)) {
            for (size_t i = 0; i < character.size; i++)
                put_escape(out, bytes[at + i]);
        } else {
            put_bytes(out, bytes + at, character.size);
        }
        at += character.size;
    }
}

void put_harmless(struct chars *out, const uint8_t *bytes, size_t size)
{
    put_escaping(out, bytes, size, is_harmful);
}

void put_label_text(struct chars *out, const uint8_t *bytes, size_t size)
{
    put_escaping(out, bytes, size, is_unfit_for_label);
}

bool is_plain_text(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        struct character character = next_character(bytes + at, size - at);
        if (!character.is_valid || (is_control(character.code_point) && bytes[at] != '\r'))
            return false;
        at += character.size;
    }
    return true;
}

void put_c_escaped(struct chars *out, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        if (!is_printable_ascii(byte)) {
            put_escape(out, byte);
            continue;
        }
        if (byte == '"' || byte == '\\')
            put_char(out, '\\');
        put_char(out, (char)byte);
    }
}

void put_utf8(struct chars *out, uint64_t code_point)
{
    static const uint8_t lead_marks[] = { 0, 0xc0, 0xe0, 0xf0 };
    if (!is_scalar_value(code_point))
        code_point = REPLACEMENT_CHARACTER;
    int following = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    put_char(out, (char)(lead_marks[following] | code_point >> 6 * following));
    while (following--)
        put_char(out, (char)(0x80 | (code_point >> 6 * following & 0x3f)));
}
