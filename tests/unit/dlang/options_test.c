#include "../unit.h"

#include "dlang/options.h"

TEST(values_are_stored)
{
    static const char *const settings[][2] = {
        { "quiet", NULL },        { "temporal", "off" },    { "bufsize", "4M" },
        { "switchrate", "10hz" }, { "bufpolicy", "ring" },  { "cpu", "0" },
        { "define", "A=1" },      { "cppargs", " -a  -b" }, { "evaltime", "main" },
        { "strsize", "64k" },
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct options options = options_default();
    struct error err;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_true(options_set(&options, &arena, settings[i][0], settings[i][1], NOWHERE, &err));
    assert_true(options.quiet && !options.temporal);
    assert_int_equal(options.bufsize, 4 * MIB);
    assert_int_equal(options.switchrate_ns, 100 * NS_PER_MS);
    assert_int_equal(options.bufpolicy, BUFFER_RING);
    assert_int_equal(options.cpu, 0);
    assert_int_equal(options.cpp_arguments.count, 3);
    assert_string_equal(options.cpp_arguments.items[0], "-DA=1");
    assert_string_equal(options.cpp_arguments.items[2], "-b");
    assert_true(option_is_dynamic("quiet") && !option_is_dynamic("strsize"));
}

TEST(bad_values_are_refused)
{
    static const char *const cases[][3] = {
        { "bufsiz", "1", "did you mean 'bufsize'" },
        { "bufsize", NULL, "needs a value" },
        { "bufsize", "-1", "must be a number" },
        { "bufsize", "99999999999t", "must be a number" },
        { "strsize", "65k", "from 1 to 65536" },
        { "quiet", "maybe", "true or false" },
        { "aggrate", "1parsec", "a rate or an interval" },
        { "bufpolicy", "x", "switch, fill or ring" },
    };
    AUTO_ARENA struct arena arena = { 0 };
    struct options options = options_default();
    struct error err;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(options_set(&options, &arena, cases[i][0], cases[i][1], NOWHERE, &err));
        assert_contains(err.text, cases[i][2]);
    }
}

TEST(intervals_take_every_unit)
{
    static const struct {
        const char *text;
        uint64_t ns; /* 0 if it is no interval */
    } cases[] = { { "1000", NS_PER_MS },
                  { "5us", 5000 },
                  { "2sec", 2 * NS_PER_S },
                  { "1m", 60 * NS_PER_S },
                  { "1day", 86400 * NS_PER_S },
                  { "0", 0 },
                  { "ms", 0 },
                  { "2000000000hz", 0 },
                  { "999999999d", 0 } };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t ns = 0;
        assert_int_equal(parse_interval_ns(cases[i].text, &ns) ? ns : 0, cases[i].ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_stored),
        cmocka_unit_test(bad_values_are_refused),
        cmocka_unit_test(intervals_take_every_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
