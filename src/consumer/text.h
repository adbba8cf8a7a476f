/*
 * The text format. These calls are all that the rest of the consumer knows of how things look:
 * they take decoded values and sorted rows, so another format is another set of the same calls.
 */
#pragma once

#include "consumer/listing.h"
#include "consumer/output.h"
#include "consumer/pen.h"

struct text {
    struct output *output;
    struct pen pen;
    struct value_list keys;
    bool has_heading, is_in_row;
    size_t flow_depth;
};

struct record_origin {
    const struct probe *probe;
    uint32_t cpu;
    bool is_first, is_last; /* of its firing's records */
};

void text_init(struct text *text, struct output *output, struct namer namer);
void text_free(struct text *text);

void text_begin_record(struct text *text, const struct record_origin *origin);
void text_end_record(struct text *text);

/* Within a record: */
void text_trace(struct text *text, const struct value *value);
void text_print(struct text *text, const struct value *value);
void text_tracemem(struct text *text, const uint8_t *bytes, size_t size);
void text_printf(struct text *text, const struct format *format, const struct value_list *values);
/* `format` may be NULL. */
void text_printa(struct text *text, const struct format *format, const struct listing *listing);

/* After the last record: this once, and then each aggregation that is still to be shown. */
void text_begin_summary(struct text *text);
void text_aggregation(struct text *text, const struct listing *listing);
