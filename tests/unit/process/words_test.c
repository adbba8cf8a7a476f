#include "../unit.h"

#include "process/words.h"

/* `expected` has each word in brackets. */
static void assert_split(const char *text, const char *expected)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct words words;
    struct error err;
    assert_true(words_split(&arena, text, &words, &err));
    const char *joined = "";
    for (size_t i = 0; i < words.count; i++)
        joined = arena_printf(&arena, "%s[%s]", joined, words.items[i]);
    assert_string_equal(joined, expected);
    assert_null(words.items[words.count]);
}

TEST(blanks_part_words)
{
    assert_split("ls -l /tmp", "[ls][-l][/tmp]");
    assert_split(" \tls\n  -l\r", "[ls][-l]");
    assert_split("a b c d e", "[a][b][c][d][e]");
    assert_split("", "");
    assert_split("  ", "");
}

TEST(quotes_keep_words_together)
{
    assert_split("sh -c 'echo \"a  b\"'", "[sh][-c][echo \"a  b\"]");
    assert_split("a\"b c\"'d e'f", "[ab cd ef]");
    assert_split("'' \"\"", "[][]");
    assert_split("\"it's\"", "[it's]");
}

TEST(backslash_escapes_only_what_is_special)
{
    assert_split("a\\ b c\\'d", "[a b][c'd]");
    assert_split("printf a\\n", "[printf][a\\n]");
    assert_split("\"a\\\"b\\\\\" 'c\\'", "[a\"b\\][c\\]");
    assert_split("end\\", "[end\\]");
}

TEST(nothing_is_expanded)
{
    assert_split("echo $HOME * > x; `y`", "[echo][$HOME][*][>][x;][`y`]");
}

TEST(open_quote_is_refused)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct words words;
    struct error err;
    assert_false(words_split(&arena, "echo 'a b", &words, &err));
    assert_contains(err.text, "no closing '");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blanks_part_words),
        cmocka_unit_test(quotes_keep_words_together),
        cmocka_unit_test(backslash_escapes_only_what_is_special),
        cmocka_unit_test(nothing_is_expanded),
        cmocka_unit_test(open_quote_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
