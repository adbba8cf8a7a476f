/*
 * A growing run of bytes to which text is appended.
 *
 * Nothing here writes to a file, so whatever was just appended can still be padded in place.
 */
#pragma once

#include <string.h>

#include "base/util.h"

/* A zeroed struct is empty. */
struct chars {
    char *bytes;
    size_t length, capacity;
};

void chars_free(struct chars *chars);
void chars_grow(struct chars *chars, size_t extra);

/* Lengthens the text and returns the new bytes, for the caller to fill. */
static inline char *chars_extend(struct chars *chars, size_t extra)
{
    if (chars->capacity - chars->length <= extra)
        chars_grow(chars, extra);
    char *added = chars->bytes + chars->length;
    chars->length += extra;
    return added;
}

static inline void put_bytes(struct chars *chars, const void *bytes, size_t size)
{
    if (size)
        memcpy(chars_extend(chars, size), bytes, size);
}

static inline void put_text(struct chars *chars, const char *text)
{
    put_bytes(chars, text, strlen(text));
}

static inline void put_char(struct chars *chars, char character)
{
    *chars_extend(chars, 1) = character;
}

static inline void put_repeated(struct chars *chars, char character, size_t count)
{
    if (count)
        memset(chars_extend(chars, count), character, count);
}

/* The text with a NUL after it. Valid until the next change. */
const char *chars_terminated(struct chars *chars);

void chars_insert(struct chars *chars, size_t at, char character, size_t count);

/* These pad the text from `start` to the end with blanks, to at least `width` bytes. */
static inline void align_right(struct chars *chars, size_t start, size_t width)
{
    if (chars->length - start < width)
        chars_insert(chars, start, ' ', width - (chars->length - start));
}

static inline void align_left(struct chars *chars, size_t start, size_t width)
{
    if (chars->length - start < width)
        put_repeated(chars, ' ', width - (chars->length - start));
}

void put_unsigned(struct chars *chars, uint64_t value);
void put_signed(struct chars *chars, int64_t value);
void put_octal(struct chars *chars, uint64_t value);
/* Lower case, with no prefix. */
void put_hex(struct chars *chars, uint64_t value);
/* As %#x: "0x" comes first, unless the value is 0. */
void put_prefixed_hex(struct chars *chars, uint64_t value);
/* Changes the ASCII letters from `start` to the end. */
void chars_to_upper(struct chars *chars, size_t start);
