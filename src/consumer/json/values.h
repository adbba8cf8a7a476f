/*
 * Values as JSON. The form of each follows from its D type alone, never from the traced bytes, so
 * a traced program cannot hand a reader a number where it expects a string.
 */
#pragma once

#include "consumer/frames.h"
#include "consumer/statistic.h"

/* The start of a line. */
#define JSON_LINE_OF(type) "{\"version\":1,\"type\":\"" type "\""

/* Set the first two fields, and zero the rest. */
struct json_writer {
    struct chars *out;
    struct namer namer;
    struct chars scratch;
    struct frame_list frames;
};

void json_writer_free(struct json_writer *writer);

/* Any bytes, as valid UTF-8 on one line, from which they can be recovered. */
void put_json_string(struct chars *out, const void *bytes, size_t size);
/* null if `text` is NULL. */
void put_json_text(struct chars *out, const char *text);
/* A string, since many readers keep only 53 bits of a number. */
void put_json_address(struct chars *out, uint64_t address);
/* The member "probe", after a comma. */
void put_json_probe(struct chars *out, const struct probe *probe);

/* Comes before each item of an array or object. It adds a comma unless the item is the first. */
static inline void put_json_separator(struct chars *out)
{
    char last = out->bytes[out->length - 1];
    if (last != '[' && last != '{')
        put_char(out, ',');
}

void json_value(struct json_writer *writer, const struct value *value);
void json_values(struct json_writer *writer, const struct value_list *values);

/* A number, or for a histogram the buckets that are not empty. */
void put_json_statistic(struct chars *out, const struct statistic *statistic,
                        const uint64_t *words);
