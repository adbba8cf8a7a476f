/* The numeric conversions, with C's flags, width and precision. */
#pragma once

#include "consumer/pen.h"

/* A conversion whose `*` have been filled in. */
struct conversion {
    char letter;
    unsigned flags, size;
    size_t width;
    int precision; /* negative if there is none */
};

/* %d %i %u %o %x %X %p */
void number_integer(struct pen *pen, const struct conversion *conversion,
                    const struct value *value);

/* %e %E %f %F %g %G */
void number_float(struct pen *pen, const struct conversion *conversion, const struct value *value);
