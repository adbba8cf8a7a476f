#include "consumer/chars.h"

void chars_free(struct chars *chars)
{
    free(chars->bytes);
    *chars = (struct chars){ 0 };
}

void chars_grow(struct chars *chars, size_t extra)
{
    chars->capacity = power_of_two_at_least(MAX(chars->length + extra + 1, 256));
    chars->bytes = must_realloc(chars->bytes, chars->capacity);
}

const char *chars_terminated(struct chars *chars)
{
    put_char(chars, '\0');
    chars->length--;
    return chars->bytes;
}

void chars_insert(struct chars *chars, size_t at, char character, size_t count)
{
    size_t moved = chars->length - at;
    chars_extend(chars, count);
    memmove(chars->bytes + at + count, chars->bytes + at, moved);
    memset(chars->bytes + at, character, count);
}

static size_t bit_length(uint64_t value)
{
    return (size_t)(64 - __builtin_clzll(value | 1));
}

static size_t decimal_length(uint64_t value)
{
    size_t length = 1;
    for (; value >= 10000; value /= 10000)
        length += 4;
    return length + (value >= 10) + (value >= 100) + (value >= 1000);
}

void put_unsigned(struct chars *chars, uint64_t value)
{
    static const char pairs[] = "0001020304050607080910111213141516171819"
                                "2021222324252627282930313233343536373839"
                                "4041424344454647484950515253545556575859"
                                "6061626364656667686970717273747576777879"
                                "8081828384858687888990919293949596979899";
    size_t left = decimal_length(value);
    char *digits = chars_extend(chars, left);
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(digits + left - 2, pairs + value % 100 * 2, 2);
    if (left)
        digits[0] = (char)('0' + value);
}

void put_signed(struct chars *chars, int64_t value)
{
    if (value < 0)
        put_char(chars, '-');
    put_unsigned(chars, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_bit_groups(struct chars *chars, uint64_t value, unsigned bits_per_digit)
{
    size_t left = (bit_length(value) + bits_per_digit - 1) / bits_per_digit;
    char *digits = chars_extend(chars, left);
    for (; left; value >>= bits_per_digit)
        digits[--left] = "0123456789abcdef"[value & ((1U << bits_per_digit) - 1)];
}

void put_octal(struct chars *chars, uint64_t value)
{
    put_bit_groups(chars, value, 3);
}

void put_hex(struct chars *chars, uint64_t value)
{
    put_bit_groups(chars, value, 4);
}

void put_prefixed_hex(struct chars *chars, uint64_t value)
{
    if (value)
        put_text(chars, "0x");
    put_hex(chars, value);
}

void chars_to_upper(struct chars *chars, size_t start)
{
    for (size_t i = start; i < chars->length; i++)
        if (chars->bytes[i] >= 'a' && chars->bytes[i] <= 'z')
            chars->bytes[i] = (char)(chars->bytes[i] - 'a' + 'A');
}
