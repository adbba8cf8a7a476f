/* Format strings of printf() and its kin, parsed once by the checker. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

enum format_flag {
    FORMAT_LEFT = 1 << 0,        /* - */
    FORMAT_SIGN = 1 << 1,        /* + */
    FORMAT_SPACE = 1 << 2,       /* a blank */
    FORMAT_ALTERNATE = 1 << 3,   /* # */
    FORMAT_ZERO = 1 << 4,        /* 0 */
    FORMAT_GROUP = 1 << 5,       /* ' */
    FORMAT_AGGREGATION = 1 << 6, /* @ */
    FORMAT_WIDE = 1 << 7,        /* w, as in %ws */
};

#define FORMAT_UNSET (-1)
#define FORMAT_FROM_ARGUMENT (-2)
#define FORMAT_MAX_WIDTH 65536

/* Literal text, then at most one conversion. "%%" has become text. */
struct format_piece {
    const char *text;
    size_t text_length;
    char conversion; /* 0 if there is none; 'q' is a string quoted for the shell */
    unsigned flags;
    int width, precision; /* a number, FORMAT_UNSET or FORMAT_FROM_ARGUMENT; '?' gives 16 */
    unsigned size;        /* bytes that hh, h, l or ll ask for; 0 follows the argument */
};

struct format {
    VEC(struct format_piece) pieces;
};

bool format_parse(struct arena *arena, const char *text, struct srcpos where, struct format *format,
                  struct error *err);
