/* Ways to show bytes that must not be taken for commands by a terminal or a shell. */
#pragma once

#include "consumer/chars.h"

struct character {
    uint32_t code_point; /* if it is not valid, the byte itself, as an 8-bit terminal reads it */
    size_t size;
    bool is_valid;
};

/* Decodes UTF-8. `left` is at least 1. */
struct character next_character(const uint8_t *bytes, size_t left);

/* Some readers end a line at these, as at a newline. */
static inline bool is_line_separator(uint32_t code_point)
{
    return code_point == 0x2028 || code_point == 0x2029;
}

/* Control characters other than newline and tab become C escapes. All else passes as it is. */
void put_harmless(struct chars *out, const uint8_t *bytes, size_t size);

/* The same for newline and tab too, and for all that is not UTF-8 or that XML cannot hold. */
void put_label_text(struct chars *out, const uint8_t *bytes, size_t size);

/* Whether the bytes are UTF-8 with no control characters but tabs and line ends. */
bool is_plain_text(const uint8_t *bytes, size_t size);

/* As the inside of a C literal, in printable ASCII only. */
void put_c_escaped(struct chars *out, const uint8_t *bytes, size_t size);

/* What is not a Unicode scalar value becomes U+FFFD. */
void put_utf8(struct chars *out, uint64_t code_point);
