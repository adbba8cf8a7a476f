#include "dlang/literal.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "types/construct.h"

#define SHOWN(token) (int)MIN((token)->length, 60), (token)->text

static unsigned digit_value(char c)
{
    unsigned char byte = (unsigned char)c;
    return isdigit(byte) ? byte - 48U : isxdigit(byte) ? (byte | 0x20U) - 'a' + 10 : 16;
}

static const struct type *first_that_fits(uint64_t value, bool is_decimal, bool is_unsigned,
                                          size_t longs)
{
    if (!longs && !is_unsigned && value <= INT32_MAX)
        return &type_int;
    if (!longs && (is_unsigned || !is_decimal) && value <= UINT32_MAX)
        return &type_unsigned_int;
    if (!is_unsigned && value <= INT64_MAX)
        return longs == 2 ? &type_long_long : &type_long;
    return longs == 2 ? &type_unsigned_long_long : &type_unsigned_long;
}

bool literal_integer(const struct token *token, struct integer_literal *literal, struct error *err)
{
    const char *at = token->text;
    const char *end = at + token->length;
    unsigned base = at[0] == '0' ? 8 : 10;
    if (token->length > 2 && at[0] == '0' && strchr("xXbB", at[1])) {
        base = strchr("xX", at[1]) ? 16 : 2;
        at += 2;
    }
    const char *digits = at;
    uint64_t value = 0;
    for (; at < end && digit_value(*at) < base; at++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*at), &value))
            return fail(err, token->where, 0, "%.*s does not fit in 64 bits", SHOWN(token));
    if (at < end && strchr(".eE", *at))
        return fail(err, token->where, 0, "D has no floating-point constants");

    static const char *const suffixes[] = { "", "u", "l", "ul", "lu", "ll", "ull", "llu" };
    size_t length = (size_t)(end - at);
    for (size_t i = 0; i < COUNT_OF(suffixes) && at > digits; i++) {
        if (strlen(suffixes[i]) == length && strncasecmp(suffixes[i], at, length) == 0) {
            bool is_unsigned = strchr(suffixes[i], 'u') != NULL;
            literal->value = value;
            literal->type = first_that_fits(value, base == 10, is_unsigned, length - is_unsigned);
            return true;
        }
    }
    return fail(err, token->where, 0, "'%.*s' is not a valid number", SHOWN(token));
}

static unsigned read_digits(const char **at, unsigned base, unsigned most)
{
    unsigned value = 0;
    for (; most && digit_value(**at) < base; most--)
        value = value * base + digit_value(*(*at)++);
    return value;
}

/* *at follows a backslash. An unknown escape keeps the backslash, as it does in DTrace. */
static bool read_escape(const struct token *token, const char **at, char **out, struct error *err)
{
    static const char letters[] = "abefnrtv\\'\"?";
    static const char meanings[] = "\a\b\033\f\n\r\t\v\\'\"?";
    const char *known = strchr(letters, **at);
    unsigned value = '\\';
    if (**at == '\n' || (**at == '\r' && (*at)[1] == '\n')) {
        *at += **at == '\r' ? 2 : 1;
        return true;
    }
    if (known) {
        value = (unsigned char)meanings[known - letters];
        (*at)++;
    } else if (digit_value(**at) < 8) {
        value = read_digits(at, 8, 3);
    } else if (**at == 'x' && digit_value((*at)[1]) < 16) {
        (*at)++;
        value = read_digits(at, 16, 2);
    }
    if (value > UINT8_MAX)
        return fail(err, token->where, 0, "the escape \\%o does not fit in a byte", value);
    *(*out)++ = (char)value;
    return true;
}

bool literal_string(const struct token *token, char **end, struct error *err)
{
    const char *closing_quote = token->text + token->length - 1;
    for (const char *at = token->text + 1; at < closing_quote;) {
        char c = *at++;
        if (c != '\\')
            *(*end)++ = c;
        else if (!read_escape(token, &at, end, err))
            return false;
    }
    return true;
}

bool literal_character(const struct token *token, struct integer_literal *literal,
                       struct error *err)
{
    char bytes[64];
    char *end = bytes;
    if (token->length <= sizeof(bytes) && !literal_string(token, &end, err))
        return false;
    size_t count = (size_t)(end - bytes);
    if (count == 0 || count > sizeof(uint64_t))
        return fail(err, token->where, 0,
                    "a character constant holds 1 to 8 bytes; strings take double quotes");
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++)
        value = value << 8 | (unsigned char)bytes[i];
    literal->type = count > sizeof(int) ? &type_long : &type_int;
    literal->value = type_wrap(count == 1 ? &type_char : literal->type, value);
    return true;
}
