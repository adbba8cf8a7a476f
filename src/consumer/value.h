/* Recorded fields, decoded into values that say nothing about how they will be shown. */
#pragma once

#include "base/reader.h"
#include "consumer/consumer.h"

struct value {
    const struct type *type;
    uint64_t word;  /* a scalar, extended as its type demands, or the address of a symbol */
    uint64_t owner; /* of a user stack or symbol */
    /* Borrowed: the stored bytes, or a stack's addresses. A string may go on after its NUL. */
    const uint8_t *bytes;
    size_t size;
    bool is_traced;
    bool is_named; /* a symbol whose printed name is in `bytes`, in place of an address */
};

/* Reused from one decoding to the next. A zeroed struct is empty. */
struct value_list {
    struct value *items;
    size_t count, capacity;
};

/* Sets the count; the items are the caller's to fill. */
void value_list_resize(struct value_list *list, size_t count);
void value_list_free(struct value_list *list);

/* False if the bytes are malformed. */
bool values_decode(struct value_list *list, const field_list *fields, struct reader *reader,
                   const struct consumer_host *host);

/* A value of any type from its bytes in memory. False if there are too few for the type. */
bool value_from_bytes(struct value *value, const struct type *type, const uint8_t *bytes,
                      size_t size);

struct value value_from_int64(int64_t number);

/* The low `bits` bits of the word, extended to 64. */
static inline uint64_t extend_bits(uint64_t word, uint64_t bits, bool is_signed)
{
    if (bits == 0 || bits >= 64)
        return word;
    uint64_t sign = is_signed ? UINT64_C(1) << (bits - 1) : 0;
    return ((word & ((UINT64_C(1) << bits) - 1)) ^ sign) - sign;
}

/* The number of bytes before the first NUL. */
static inline size_t value_text_length(const struct value *value)
{
    return value->size ? strnlen((const char *)value->bytes, value->size) : 0;
}

/* 0 past the last frame. */
uint64_t value_frame(const struct value *stack, size_t index);
size_t value_frame_count(const struct value *stack);

long double value_as_float(const struct value *value);

/* Whether it is a string, or an array of characters that holds nothing but text and NULs. */
bool value_is_text(const struct value *value);
