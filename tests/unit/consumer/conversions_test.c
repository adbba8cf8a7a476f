#include <time.h>

#include "rig.h"

static const char *formatted(struct rig *rig, const char *format, struct data operands)
{
    rig_action(rig, ACTION_PRINTF, format, operands);
    return rig_show(rig);
}

#define ASSERT_PRINTS(expected, format, ...) \
    assert_string_equal(formatted(*state, format, DATA(__VA_ARGS__)), expected)

#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static void integers_agree_with_the_c_library(void **state)
{
    static const char *const sizes[] = { "", "1", "7", "25", ".0", ".4", "9.4", "3.22" };
    static const int64_t values[] = { 0, 1, -1, 8, 99, 100, -314, 10000, INT64_MAX, INT64_MIN };
    struct rig *rig = *state;
    for (unsigned flags = 0; flags < 32; flags++) {
        struct chars expected = { 0 };
        for (size_t n = 0; n < COUNT_OF(sizes) * COUNT_OF(values); n++) {
            char marks[6] = "";
            for (size_t bit = 0; bit < 5; bit++)
                if (flags >> bit & 1)
                    marks[strlen(marks)] = "-+ #0"[bit];
            int64_t value = values[n / COUNT_OF(sizes)];
            for (const char *letter = "diuoxX"; *letter; letter++) {
                char format[32];
                char text[64];
                (void)snprintf(format, sizeof(format), "[%%%s%sl%c]", marks,
                               sizes[n % COUNT_OF(sizes)], *letter);
                (void)snprintf(text, sizeof(text), format, value);
                put_text(&expected, text);
                rig_action(rig, ACTION_PRINTF, format, DATA(scalar(&type_long, value)));
            }
        }
        assert_string_equal(rig_show(rig), chars_terminated(&expected));
        chars_free(&expected);
    }
}

static void size_and_sign_follow_the_argument(void **state)
{
    ASSERT_PRINTS("fffe fffffffe fffffffffffffffe", "%x %x %x", scalar(&type_short, -2),
                  integer(-2), scalar(&type_long, -2));
    ASSERT_PRINTS("4294967294 -2", "%u %i", integer(-2), integer(-2));
    ASSERT_PRINTS("18446744073709551615 -1", "%d %lld", scalar(&type_uint64, -1),
                  scalar(&type_uint64, -1));
    ASSERT_PRINTS("-56 34", "%hhd %hhx", integer(200), integer(0x1234));
    ASSERT_PRINTS("beef 0xbeef             beef", "%p %#p %?p", scalar(&type_void_pointer, 0xbeef),
                  scalar(&type_void_pointer, 0xbeef), scalar(&type_void_pointer, 0xbeef));
    ASSERT_PRINTS("1234567", "%'d", integer(1234567));
}

static void stars_take_arguments(void **state)
{
    ASSERT_PRINTS("[    9] [9  ] 100%", "[%*d] [%*d] 100%%", integer(5), integer(9), integer(-3),
                  integer(9));
    ASSERT_PRINTS("[  ot] [otter]", "[%*.*s] [%.*s]", integer(4), integer(2), traced("otter"),
                  integer(-1), traced("otter"));
    const char *widest = formatted(*state, "%*d", DATA(scalar(&type_long, INT64_MAX), integer(1)));
    assert_int_equal(strlen(widest), FORMAT_MAX_WIDTH);
}

static void strings_in_every_encoding(void **state)
{
    ASSERT_PRINTS("[     otter] [otter     ] [ott] [     ot] []",
                  "[%10s] [%-10s] [%.3s] [%7.2s] [%s]", traced("otter"), literal("otter"),
                  traced("otter"), traced("otter"), traced(""));
    ASSERT_PRINTS("pear unended read", "%s %s %s", fixed(&string_type, "pear\0tree", 9),
                  fixed(&string_type, "unended", 7), probe_part(PROBE_READ_ENTRY, PROBE_FUNCTION));
    ASSERT_PRINTS("[k] [  k]", "[%c] [%3c]", integer('k'), integer('k'));
}

static void wide_text_becomes_utf8(void **state)
{
    struct rig *rig = *state;
    static const uint32_t wide[] = { 'a', 0xe9, 0x20ac, 0x1f600, 0xd800, 0x9b, 0, 'z' };
    struct datum text = fixed(type_array_of(&rig->arena, &type_int, 8), wide, sizeof(wide));
    ASSERT_PRINTS("aé€😀\xef\xbf\xbd\\302\\233 aé €", "%ws %.5ws %wc", text, text, integer(0x20ac));
}

static void escaped_and_quoted_forms(void **state)
{
    ASSERT_PRINTS("a\\n\\t\\\"\\\\\\033\\303\\251", "%S", traced("a\n\t\"\\\033é"));
    ASSERT_PRINTS("\\n|  x|\\000", "%C|%3C|%C", integer('\n'), integer('x'), integer(0));
    ASSERT_PRINTS("'it'\\''s $HOME' ''", "%q %q", traced("it's $HOME"), traced(""));
}

static void traced_control_characters_are_escaped(void **state)
{
    ASSERT_PRINTS("\\033[2J\\r\\177\n\t", "%s", traced("\033[2J\r\177\n\t"));
    ASSERT_PRINTS("é€😀\xe9", "%s", traced("é€😀\xe9"));
    ASSERT_PRINTS("\\233 \\302\\233 \xc0\\233 \xe2\\202", "%s %s %s %.2s", traced("\x9b"),
                  traced("\xc2\x9b"), traced("\xc0\x9b"), traced("€"));
    ASSERT_PRINTS("\\033 \xc2\\233 [  \\a]", "%c %c%c [%4s]", integer(033), integer(0xc2),
                  integer(0x9b), traced("\a"));
    ASSERT_PRINTS("\\033c vmlinux`bad\\033name", "%s %a", probe_part(PROBE_HOSTILE, PROBE_NAME),
                  scalar(&type_long, AT_HOSTILE));
}

static void own_text_and_rawstrings_are_not_escaped(void **state)
{
    struct rig *rig = *state;
    ASSERT_PRINTS("\033[1m\033[0m", "\033[1m%s", literal("\033[0m"));
    rig->options.rawstrings = true;
    ASSERT_PRINTS("\033\x9b", "%s", traced("\033\x9b"));
}

static void floating_point(void **state)
{
    static const float single = 1.5F;
    static const double twice = -1234.5678;
    static const long double extended = 0.25L;
    struct datum number = fixed(&type_double, &twice, sizeof(twice));
    ASSERT_PRINTS("1.500000 -1.23E+03 -01234.6 -1234.57 +0.25 3.", "%f %.2E %08.1f %g %+g %#.0f",
                  fixed(&type_float, &single, sizeof(single)), number, number, number,
                  fixed(&type_long_double, &extended, 10), integer(3));
}

static void dates(void **state)
{
    struct datum time = scalar(&type_long, 1076155200 * (int64_t)NS_PER_S);
    ASSERT_PRINTS("2004 Feb  7 12:00:00|Sat, 07 Feb 2004 12:00:00 UTC", "%Y|%T", time, time);
}

static void addresses_and_stacks(void **state)
{
    struct rig *rig = *state;
    ASSERT_PRINTS("vmlinux`vfs_read+0x1c vmlinux`vfs_write vmlinux`0x1204 0x9", "%a %a %a %a",
                  scalar(&type_long, AT_VFS_READ + 0x1c), scalar(&type_long, AT_VFS_WRITE),
                  scalar(&type_long, AT_NAMELESS + 4), scalar(&type_long, 9));
    static const uint64_t user[] = { 7, AT_USER_MAIN + 2, 0x99 };
    ASSERT_PRINTS("a.out`main seven`main+0x2", "%A %A", scalar(&type_long, AT_USER_MAIN),
                  fixed(&user_address_type, user, 16));
    ASSERT_PRINTS("\n  seven`main+0x2\n  0x99\n", "%2k", counted(&user_stack_type, user, 24));
    rig->options.noresolve = true;
    ASSERT_PRINTS("0x2000", "%A", scalar(&type_long, AT_USER_MAIN));
}

int main(void)
{
    setenv("TZ", "UTC", 1);
    setenv("LC_ALL", "C", 1);
    tzset();
    const struct CMUnitTest tests[] = {
        RIG_TEST(integers_agree_with_the_c_library),
        RIG_TEST(size_and_sign_follow_the_argument),
        RIG_TEST(stars_take_arguments),
        RIG_TEST(strings_in_every_encoding),
        RIG_TEST(wide_text_becomes_utf8),
        RIG_TEST(escaped_and_quoted_forms),
        RIG_TEST(traced_control_characters_are_escaped),
        RIG_TEST(own_text_and_rawstrings_are_not_escaped),
        RIG_TEST(floating_point),
        RIG_TEST(dates),
        RIG_TEST(addresses_and_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
