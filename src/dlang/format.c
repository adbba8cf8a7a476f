#include "dlang/format.h"

#include <ctype.h>
#include <string.h>

#define CONVERSIONS "diuoxXcspaASCYTkeEfgGq"
#define POINTER_DIGITS 16

/* In the order of enum format_flag. */
static const char flag_letters[] = "-+ #0'@";

static void read_flags(const char **at, struct format_piece *piece)
{
    for (; **at && strchr(flag_letters, **at); (*at)++)
        piece->flags |= 1U << (strchr(flag_letters, **at) - flag_letters);
}

/* Leaves *number alone if there is none. False if it is too large. */
static bool read_number(const char **at, int *number)
{
    if (**at == '*' || **at == '?') {
        *number = *(*at)++ == '*' ? FORMAT_FROM_ARGUMENT : POINTER_DIGITS;
        return true;
    }
    if (!isdigit((unsigned char)**at))
        return true;
    for (*number = 0; isdigit((unsigned char)**at); (*at)++) {
        *number = *number * 10 + (**at - '0');
        if (*number > FORMAT_MAX_WIDTH)
            return false;
    }
    return true;
}

static void read_size(const char **at, struct format_piece *piece)
{
    static const struct {
        const char *letters;
        unsigned size;
    } sizes[] = { { "hh", 1 }, { "h", 2 }, { "ll", 8 }, { "l", 8 },
                  { "j", 8 },  { "z", 8 }, { "t", 8 },  { "L", 0 } };
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        size_t length = strlen(sizes[i].letters);
        if (strncmp(*at, sizes[i].letters, length) == 0) {
            piece->size = sizes[i].size;
            *at += length;
            return;
        }
    }
}

/* Scripts put the @ anywhere between the % and the letter. */
static void read_marker(const char **at, struct format_piece *piece, char marker, unsigned flag)
{
    if (**at == marker) {
        piece->flags |= flag;
        (*at)++;
    }
}

static bool read_conversion(const char **at, struct format_piece *piece, struct srcpos where,
                            struct error *err)
{
    const char *start = (*at)++;
    read_flags(at, piece);
    bool fits = read_number(at, &piece->width);
    read_marker(at, piece, '@', FORMAT_AGGREGATION);
    if (**at == '.') {
        (*at)++;
        piece->precision = 0;
        fits = read_number(at, &piece->precision) && fits;
    }
    if (!fits)
        return fail(err, where, 0, "a width or precision in a format may be at most %d",
                    FORMAT_MAX_WIDTH);
    read_marker(at, piece, '@', FORMAT_AGGREGATION);
    read_size(at, piece);
    read_marker(at, piece, '@', FORMAT_AGGREGATION);
    read_marker(at, piece, 'w', FORMAT_WIDE);

    char letter = **at;
    int length = (int)(*at - start);
    if (letter == '$')
        return fail(err, where, 0, "numbered format arguments (%.*s$) are not supported", length,
                    start);
    if (!isgraph((unsigned char)letter))
        return fail(err, where, 0, "format conversion '%.*s' lacks its letter; write %%%% for a %%",
                    length, start);
    if (!strchr(piece->flags & FORMAT_WIDE ? "sc" : CONVERSIONS, letter))
        return fail(err, where, 0, "unknown format conversion '%.*s'", length + 1, start);
    piece->conversion = letter;
    (*at)++;
    return true;
}

bool format_parse(struct arena *arena, const char *text, struct srcpos where, struct format *format,
                  struct error *err)
{
    *format = (struct format){ 0 };
    char *literal = arena_alloc(arena, strlen(text) + 1);
    for (const char *at = text; *at;) {
        struct format_piece piece = { .text = literal,
                                      .width = FORMAT_UNSET,
                                      .precision = FORMAT_UNSET };
        while (*at && (*at != '%' || at[1] == '%')) {
            literal[piece.text_length++] = *at;
            at += *at == '%' ? 2 : 1;
        }
        if (*at && !read_conversion(&at, &piece, where, err))
            return false;
        literal += piece.text_length + 1;
        VEC_PUSH(arena, &format->pieces, piece);
    }
    return true;
}
