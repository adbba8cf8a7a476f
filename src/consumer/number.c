#include "consumer/number.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>

#define DEFAULT_FLOAT_PRECISION 6

static void put_sign(struct chars *out, unsigned flags, bool is_negative)
{
    if (is_negative)
        put_char(out, '-');
    else if (flags & (FORMAT_SIGN | FORMAT_SPACE))
        put_char(out, flags & FORMAT_SIGN ? '+' : ' ');
}

/* The number starts at `start`, and its digits at `digits`. */
static void pad_with_zeros(struct chars *out, const struct conversion *conversion, size_t start,
                           size_t digits)
{
    size_t length = out->length - start;
    if ((conversion->flags & (FORMAT_ZERO | FORMAT_LEFT)) == FORMAT_ZERO &&
        length < conversion->width)
        chars_insert(out, digits, '0', conversion->width - length);
}

static const char *thousands_separator(struct pen *pen)
{
    if (!pen->thousands_separator) {
        locale_t locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
        pen->thousands_separator =
            arena_strdup(&pen->arena, locale ? nl_langinfo_l(THOUSEP, locale) : "");
        if (locale)
            freelocale(locale);
    }
    return pen->thousands_separator;
}

static void group_digits(struct pen *pen, size_t start)
{
    const char *separator = thousands_separator(pen);
    size_t end = start;
    while (end < pen->out->length && pen->out->bytes[end] >= '0' && pen->out->bytes[end] <= '9')
        end++;
    while (end > start + 3) {
        end -= 3;
        for (size_t i = 0; separator[i]; i++)
            chars_insert(pen->out, end + i, separator[i], 1);
    }
}

static void put_digits(struct pen *pen, const struct conversion *conversion, uint64_t magnitude)
{
    size_t start = pen->out->length;
    char letter = conversion->letter;
    if (letter == 'o') {
        put_octal(pen->out, magnitude);
    } else if (letter == 'x' || letter == 'X' || letter == 'p') {
        put_hex(pen->out, magnitude);
    } else {
        put_unsigned(pen->out, magnitude);
        if (conversion->flags & FORMAT_GROUP)
            group_digits(pen, start);
    }
}

static void put_integer(struct pen *pen, const struct conversion *conversion,
                        const struct value *value)
{
    struct chars *out = pen->out;
    char letter = conversion->letter;
    bool is_alternate = conversion->flags & FORMAT_ALTERNATE;
    bool takes_sign = letter == 'd' || letter == 'i';
    /* With no size in the format, the argument's type decides the sign too. */
    bool is_signed = takes_sign && (conversion->size || value->type->is_signed);
    uint64_t size = conversion->size ? conversion->size : value->type->size;
    uint64_t word = extend_bits(value->word, size * 8, is_signed);
    bool is_negative = is_signed && (int64_t)word < 0;

    size_t start = out->length;
    if (takes_sign)
        put_sign(out, conversion->flags, is_negative);
    else if (is_alternate && word && letter != 'o' && letter != 'u')
        put_text(out, "0x");

    size_t digits = out->length;
    if (word || conversion->precision != 0)
        put_digits(pen, conversion, is_negative ? -word : word);
    size_t count = out->length - digits;
    if (conversion->precision > 0 && count < (size_t)conversion->precision)
        chars_insert(out, digits, '0', (size_t)conversion->precision - count);
    else if (is_alternate && letter == 'o' && (word || !count))
        chars_insert(out, digits, '0', 1);

    if (conversion->precision < 0)
        pad_with_zeros(out, conversion, start, digits);
    if (letter == 'X')
        chars_to_upper(out, start);
}

void number_integer(struct pen *pen, const struct conversion *conversion, const struct value *value)
{
    /* A plain %d is most of what busy scripts print. */
    if (conversion->letter == 'd' && !conversion->flags && !conversion->size &&
        conversion->precision < 0)
        pen_scalar(pen, value);
    else
        put_integer(pen, conversion, value);
}

/* As snprintf(), for the number without its sign, in lower case. */
static int print_magnitude(char *text, size_t size, const struct conversion *conversion,
                           long double magnitude)
{
    int precision = conversion->precision < 0 ? DEFAULT_FLOAT_PRECISION : conversion->precision;
    bool is_alternate = conversion->flags & FORMAT_ALTERNATE;
    if (conversion->letter == 'e' || conversion->letter == 'E')
        return snprintf(text, size, is_alternate ? "%#.*Le" : "%.*Le", precision, magnitude);
    if (conversion->letter == 'g' || conversion->letter == 'G')
        return snprintf(text, size, is_alternate ? "%#.*Lg" : "%.*Lg", precision, magnitude);
    return snprintf(text, size, is_alternate ? "%#.*Lf" : "%.*Lf", precision, magnitude);
}

void number_float(struct pen *pen, const struct conversion *conversion, const struct value *value)
{
    struct chars *out = pen->out;
    long double number = value_as_float(value);
    bool is_negative = signbit(number);
    long double magnitude = is_negative ? -number : number;

    size_t start = out->length;
    put_sign(out, conversion->flags, is_negative);
    size_t digits = out->length;
    int length = print_magnitude(NULL, 0, conversion, magnitude);
    if (length < 0)
        return;
    size_t size = (size_t)length + 1;
    print_magnitude(chars_extend(out, size), size, conversion, magnitude);
    out->length--;

    if (conversion->flags & FORMAT_GROUP)
        group_digits(pen, digits);
    if (isfinite(number))
        pad_with_zeros(out, conversion, start, digits);
    if (conversion->letter >= 'A' && conversion->letter <= 'Z')
        chars_to_upper(out, start);
}
