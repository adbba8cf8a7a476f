#include "../unit.h"

#include "harness.h"

TEST(literals_have_the_types_that_c_gives_them)
{
    static const struct example examples[] = {
        { "2147483647; 2147483648; 0x80000000; 017; 0b101",
          "2147483647 2147483648:long 2147483648:unsigned int 15 5" },
        { "1u; 1L; 1ULL; 18446744073709551615",
          "1:unsigned int 1:long 1:unsigned long long -1:unsigned long" },
        { "'a'; '\\n'; '\\377'; 'ab'", "97 10 -1 24930" },
        { "\"a\\101\\x42\\\"\" \"c\"; \"\\q\"; \"é\"", "'aAB\"c' '\\q' 'é'" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(untidy_text_reads_like_clean_text)
{
    static const struct example examples[] = {
        { "﻿BEGIN { 1; }", "1" },
        { "#!/usr/sbin/dtrace -s\r\n#pragma D option strsize=3\r\nBEGIN\r\n{\r\n\"abcd\";\r\n}",
          "'ab'" },
        { "/* “é” */ BEGIN { 1; // it's \n 2 }", "1 2" },
        { "BEGIN { \"a\\\nb\"; 1 + \\\n 2 }", "'ab' 3" },
        { "/*\n#error no\n*/ BEGIN { \"#x\" }", "'#x'" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(bad_tokens_are_named)
{
    static const struct example examples[] = {
        { "trace(“a”)", "1:15: typographic quote (U+201C)" },
        { "trace(‘a’)", "typographic quote (U+2018)" },
        { "x = 1", "non-breaking space" },
        { "x = 2 – 1", "en dash" },
        { "é", "stray byte 0xc3" },
        { "1 \\ 2", "stray '\\'" },
        { "1 # 2", "first thing on its line" },
        { "\"abc", "string is not closed" },
        { "'a", "character constant is not closed" },
        { "/*", "comment is never closed" },
        { "''", "1 to 8 bytes" },
        { "\"\\777\"", "does not fit in a byte" },
        { "1.5", "no floating-point constants" },
        { "09", "not a valid number" },
        { "10ms", "not a valid number" },
        { "18446744073709551616", "does not fit in 64 bits" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | MUST_FAIL);
}

TEST(line_markers_move_errors)
{
    static const struct example examples[] = {
        { "# 40 \"other.h\"\nBEGIN { nope }", "other.h:40:9:" },
        { "#line 7\n\nBEGIN { nope }", "test.d:8:9:" },
        { "#pragma line 3 \"a b.d\"\n#pragma D option nope", "a b.d:3:" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(an_error_keeps_its_source_line)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_false(harness_compile(&harness, "BEGIN\r\n{\r\n  trace(pdi);\r\n}"));
    assert_string_equal(harness.error.excerpt, "  trace(pdi);");
    assert_int_equal(harness.error.excerpt_caret, 8);
    harness_close(&harness);
}

TEST(binary_input_is_refused)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_false(harness_compile_source(&harness, &(struct source){ "f", "BEGIN\0{}", 8 }));
    assert_contains(harness.error.text, "NUL byte");
    assert_false(harness_compile_source(&harness, &(struct source){ "f", "\xff\xfe{\0", 4 }));
    assert_contains(harness.error.text, "UTF-16");
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_have_the_types_that_c_gives_them),
        cmocka_unit_test(untidy_text_reads_like_clean_text),
        cmocka_unit_test(bad_tokens_are_named),
        cmocka_unit_test(line_markers_move_errors),
        cmocka_unit_test(an_error_keeps_its_source_line),
        cmocka_unit_test(binary_input_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
