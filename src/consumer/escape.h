/* Ways to show bytes that must not be taken for commands by a terminal or a shell. */
#pragma once

#include "consumer/chars.h"

/* Control characters other than newline and tab become C escapes. All else passes as it is. */
void put_harmless(struct chars *out, const uint8_t *bytes, size_t size);

/* Whether the bytes are UTF-8 with no control characters but tabs and line ends. */
bool is_plain_text(const uint8_t *bytes, size_t size);

/* As the inside of a C literal, in printable ASCII only. */
void put_c_escaped(struct chars *out, const uint8_t *bytes, size_t size);

/* What is not a Unicode scalar value becomes U+FFFD. */
void put_utf8(struct chars *out, uint64_t code_point);
