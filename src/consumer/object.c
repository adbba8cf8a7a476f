#include "consumer/object.h"

#include "consumer/parts.h"

#define INDENT_WIDTH 4

static void print_contents(struct pen *pen, const struct value *value, size_t depth);

static void print_name(struct pen *pen, const char *name)
{
    pen_text(pen, name, strlen(name), true);
}

/* Ends with a blank, unless it ends with a star. */
static void print_type(struct pen *pen, const struct type *type)
{
    uintptr_t key = (uintptr_t)type;
    struct table_entry *entry = table_slot(&pen->arena, &pen->type_names, &key, sizeof(key));
    if (!entry->value) {
        const char *name = type_spell(&pen->arena, type);
        bool ends_with_star = name[0] && name[strlen(name) - 1] == '*';
        entry->value = arena_printf(&pen->arena, "%s%s", name, ends_with_star ? "" : " ");
    }
    print_name(pen, entry->value);
}

static void start_line(struct pen *pen, size_t depth)
{
    put_char(pen->out, '\n');
    put_repeated(pen->out, ' ', depth * INDENT_WIDTH);
}

static void print_enumerator(struct pen *pen, const struct value *value)
{
    struct enumerator_list enumerators = type_enumerators(value->type);
    uint64_t bits = value->type->size * 8;
    for (size_t i = 0; i < enumerators.count; i++) {
        if (extend_bits((uint64_t)enumerators.items[i].value ^ value->word, bits, false) == 0) {
            print_name(pen, enumerators.items[i].name);
            return;
        }
    }
    pen_scalar(pen, value);
}

static void print_scalar(struct pen *pen, const struct value *value)
{
    const struct type *type = value->type;
    if (type->kind == TYPE_ENUM) {
        print_enumerator(pen, value);
    } else if (is_character(type) && value->word >= ' ' && value->word <= '~') {
        put_char(pen->out, '\'');
        put_char(pen->out, (char)value->word);
        put_char(pen->out, '\'');
    } else if (type->kind == TYPE_POINTER && type->target && type->target->kind == TYPE_FUNCTION &&
               value->word) {
        pen_address(pen, (struct code_address){ .address = value->word });
    } else if (type->size > sizeof(uint64_t) && value->size >= 2 * sizeof(uint64_t)) {
        uint64_t high;
        memcpy(&high, value->bytes + sizeof(high), sizeof(high));
        put_prefixed_hex(pen->out, high ? high : value->word);
        for (int shift = 60; high && shift >= 0; shift -= 4)
            put_hex(pen->out, value->word >> shift & 0xf);
    } else {
        put_prefixed_hex(pen->out, extend_bits(value->word, type->size * 8, false));
    }
}

static void print_bit_field(struct pen *pen, const struct value *whole, const struct member *member)
{
    struct value field = bit_field_of(whole, member);
    if (member->type->kind == TYPE_ENUM)
        print_enumerator(pen, &field);
    else
        put_prefixed_hex(pen->out, extend_bits(field.word, member->width_bits, false));
}

static void print_member(struct pen *pen, const struct value *whole, const struct member *member,
                         size_t depth)
{
    start_line(pen, depth);
    print_type(pen, member->type);
    if (member->name[0]) {
        print_name(pen, member->name);
        put_char(pen->out, ' ');
    }
    if (member->width_bits) {
        put_char(pen->out, ':');
        put_unsigned(pen->out, member->width_bits);
        put_text(pen->out, " = ");
        print_bit_field(pen, whole, member);
        return;
    }
    if (member->name[0])
        put_text(pen->out, "= ");
    struct value part;
    if (part_of(whole, member->type, member->offset_bits / 8, &part))
        print_contents(pen, &part, depth);
    else
        put_text(pen->out, "...");
}

static void print_members(struct pen *pen, const struct value *value, size_t depth)
{
    struct member_list members = type_members(value->type);
    put_char(pen->out, '{');
    for (size_t i = 0; i < members.count; i++)
        print_member(pen, value, &members.items[i], depth + 1);
    start_line(pen, depth);
    put_char(pen->out, '}');
}

static void print_quoted(struct pen *pen, const struct value *value)
{
    put_char(pen->out, '"');
    pen_text(pen, value->bytes, value_text_length(value), value->is_traced);
    put_char(pen->out, '"');
}

/* Structures and arrays get a line each; other elements share one. */
static void print_elements(struct pen *pen, const struct value *value, size_t depth)
{
    const struct type *type = value->type->target;
    bool takes_lines = type_is_record(type) || type->kind == TYPE_ARRAY;
    struct value element;
    for (uint64_t i = 0;
         i < value->type->count && type->size && part_of(value, type, i * type->size, &element);
         i++) {
        if (i)
            put_char(pen->out, ',');
        if (takes_lines) {
            start_line(pen, depth + 1);
            print_type(pen, type);
        } else {
            put_char(pen->out, ' ');
        }
        print_contents(pen, &element, depth + 1);
    }
    if (takes_lines)
        start_line(pen, depth);
    else
        put_char(pen->out, ' ');
}

static void print_array(struct pen *pen, const struct value *value, size_t depth)
{
    put_char(pen->out, '[');
    if (is_character(value->type->target) && value_is_text(value)) {
        put_char(pen->out, ' ');
        print_quoted(pen, value);
        put_char(pen->out, ' ');
    } else {
        print_elements(pen, value, depth);
    }
    put_char(pen->out, ']');
}

static void print_contents(struct pen *pen, const struct value *value, size_t depth)
{
    const struct type *type = value->type;
    if (depth > MAX_PART_DEPTH)
        put_text(pen->out, "...");
    else if (type_is_record(type))
        print_members(pen, value, depth);
    else if (type->kind == TYPE_ARRAY)
        print_array(pen, value, depth);
    else if (type->kind == TYPE_STRING)
        print_quoted(pen, value);
    else if (type_is_scalar(type))
        print_scalar(pen, value);
    else
        pen_value(pen, value);
}

void object_print(struct pen *pen, const struct value *value)
{
    print_type(pen, value->type);
    if (pen->out->bytes[pen->out->length - 1] != ' ')
        put_char(pen->out, ' ');
    print_contents(pen, value, 0);
    put_char(pen->out, '\n');
}
