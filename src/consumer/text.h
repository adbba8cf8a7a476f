/* The text format: what text.c, which prints records, shares with text_table.c. */
#pragma once

#include "consumer/pen.h"
#include "consumer/printer.h"

struct text {
    struct printer printer;
    struct output *output;
    struct pen pen;
    struct value_list keys;
    bool has_heading, is_in_row;
    size_t flow_depth;
};

void text_printa(struct printer *printer, const struct format *format,
                 const struct listing *listing);
void text_aggregation(struct printer *printer, const struct listing *listing);
