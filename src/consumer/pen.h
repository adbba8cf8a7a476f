/* What all the parts of the text format share: where they write, and how single values look. */
#pragma once

#include "base/table.h"
#include "consumer/names.h"

/* Set the first three fields, and zero the rest. */
struct pen {
    struct chars *out;
    struct namer namer;
    bool is_raw; /* the text is for a shell or the file system, so nothing is escaped */

    struct chars scratch; /* holds text on its way to being escaped */
    struct arena arena;
    struct table type_names;         /* by the address of the type */
    const char *thousands_separator; /* NULL until it is needed */
};

void pen_free(struct pen *pen);

/* Escapes the control characters of traced text, unless the pen or the options say not to. */
void pen_text(struct pen *pen, const void *bytes, size_t size, bool is_traced);

/* In decimal, with the sign of the value's type. */
void pen_scalar(struct pen *pen, const struct value *value);

void pen_address(struct pen *pen, struct code_address code);
void pen_symbol(struct pen *pen, const struct value *symbol);

/* These two start with a newline, and end each line. */
void pen_stack(struct pen *pen, const struct value *stack, size_t indent);
void pen_hex_dump(struct pen *pen, const uint8_t *bytes, size_t size);

/* Whether pen_value() takes lines of its own for it. */
bool pen_needs_lines(const struct value *value);

/* Any value, with no padding. */
void pen_value(struct pen *pen, const struct value *value);

/* Any value in a column. Numbers go to the right of it, and text to the left. */
struct column_widths {
    uint8_t signed_by_size[4], unsigned_by_size[4]; /* for 1, 2, 4 and 8 bytes */
    uint8_t text;
};
void pen_column(struct pen *pen, const struct value *value, const struct column_widths *widths);
