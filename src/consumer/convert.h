/* The conversions of printf() and its kin. */
#pragma once

#include "consumer/listing.h"
#include "consumer/pen.h"

struct format_arguments {
    const struct value *values; /* for printa(), the keys */
    size_t count;
    /* For printa(): what the conversions with @ show. */
    const struct listing *listing;
    const struct listing_row *row;
};

void convert_format(struct pen *pen, const struct format *format,
                    const struct format_arguments *arguments);

/*
 * The text for a command or a path, in which traced bytes stay as they are. Empty if `format` is
 * NULL. The caller frees it.
 */
char *convert_raw(struct namer namer, const struct format *format, const struct value_list *values);
