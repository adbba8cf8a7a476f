#include "../unit.h"

#include "dlang/format.h"

TEST(conversions_are_taken_apart)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct format format;
    struct error err;
    assert_true(format_parse(&arena, "5%% %-016@.*llx%?p%ws!", NOWHERE, &format, &err));
    assert_int_equal(format.pieces.count, 4);
    const struct format_piece *pieces = format.pieces.items;
    assert_string_equal(pieces[0].text, "5% ");
    assert_int_equal(pieces[0].flags, FORMAT_LEFT | FORMAT_ZERO | FORMAT_AGGREGATION);
    assert_int_equal(pieces[0].width, 16);
    assert_int_equal(pieces[0].precision, FORMAT_FROM_ARGUMENT);
    assert_int_equal(pieces[0].size, 8);
    assert_int_equal(pieces[0].conversion, 'x');
    assert_int_equal(pieces[1].width, 16);
    assert_int_equal(pieces[2].flags, FORMAT_WIDE);
    assert_int_equal(pieces[3].conversion, 0);
    assert_string_equal(pieces[3].text, "!");
}

TEST(bad_conversions_are_refused)
{
    static const char *const cases[][2] = {
        { "100%", "lacks its letter" },         { "%n", "unknown format conversion '%n'" },
        { "%wd", "unknown format conversion" }, { "%1$d", "numbered format arguments" },
        { "%99999999999d", "at most 65536" },
    };
    AUTO_ARENA struct arena arena = { 0 };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct format format;
        struct error err;
        assert_false(format_parse(&arena, cases[i][0], NOWHERE, &format, &err));
        assert_contains(err.text, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(conversions_are_taken_apart),
        cmocka_unit_test(bad_conversions_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
