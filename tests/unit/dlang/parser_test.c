#include "../unit.h"

#include "harness.h"

TEST(operators_bind_as_in_c)
{
    static const struct example examples[] = {
        { "1 + 2 * 3 - 4; 1 << 2 + 1; 1 | 2 ^ 3 & 6; 1 < 2 == 1", "3 8 1 1" },
        { "1 || 1 ^^ 1; 1 ^^ 1 && 0; 0 ? 1 : 0 ? 2 : 3", "1 1 3" },
        { "a = b = 1", "(= a (= b 1))" },
        { "a = 1; a <<= 2; a >= 2", "(= a 1) (= a (<< old 2)) (>= a 2)" },
        { "pid ? a = 1 : b = 2", "(? pid (= a 1) (= b 2))" },
        { "if (pid) if (tid) 1; else 2;", "(? pid (? tid 1 2))" },
        { "if (pid) { 1; 2 } else if (tid) ; else { }", "(? pid (do 1 2) (? tid do do))" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(casts_are_told_from_parentheses)
{
    static const struct example examples[] = {
        { "BEGIN { (uint8_t)-1; (hrtime_t)-1 }", "255:uint8_t -1:hrtime_t" },
        { "BEGIN { (pid) - 1; (ENOENT) - 1 }", "(- pid 1:pid_t) 1" },
        { "BEGIN { (later) - 1; later = 2 }", "(- later 1) (= later 2)" },
        { "typedef short t; BEGIN { 2 * (t) - 1; sizeof (t); sizeof (t *) }",
          "-2 2:size_t 8:size_t" },
        { "BEGIN { uint = 3; (uint) * 2 }", "(= uint 3) (* uint 2)" },
        { "BEGIN { (int (*)[4])0; (const char *const *)0 }", "0:int (*)[4] 0:char **" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(clauses_and_declarations_are_told_apart)
{
    static const struct example examples[] = {
        { "BEGIN /pid / 2/ { 1 } END /tid/", "/(/ pid 2:pid_t)/ 1 | /tid/" },
        { "hrtime_t*p; uint8_t *q, r; B*N, E[MN]D { p; q; r }", "p q r" },
        { "demo:shop:*:entry, buy:entry{1};END{2}", "1 | 2" },
        { "struct s { int provider, self, inline; } v; BEGIN { v.self }", "(.self v)" },
        { "static inline int f(int a) { return a; } extern int g(int, ...); BEGIN { 1 }", "1" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(macro_variables_expand)
{
    static const struct example examples[] = {
        { "BEGIN { $1; $$1; $3; $4; $5; $$0; $target }", "14 '14' -32 'a b' '/tmp/x' 'script' 77" },
        { "BEGIN { self->$2 = 1; $$2 }", "(= self->lantern 1) 'lantern'" },
        { "tick-$1s { 1 }", "1" },
        { "BEGIN { $9; $$9 }\n#pragma D option defaultargs", "0 ''" },
        { "#pragma D option strsize=$1\nBEGIN { sizeof (string) }", "14:size_t" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(bad_syntax_is_reported)
{
    static const struct example examples[] = {
        { "BEGIN { 1 2 }", "1:11: syntax error: expected ';' before '2'" },
        { "BEGIN { trace(1; }", "expected ')' before ';'" },
        { "BEGIN { 1 + }", "expected an expression" },
        { "BEGIN { 1;", "1:7: syntax error: this '{' is never closed" },
        { "BEGIN /1 { }", "expected '/'" },
        { "{ }", "expected a probe description" },
        { "BEGIN { while (1) { } }", "D has no 'while'" },
        { "BEGIN { int i; }", "declarations belong outside" },
        { "BEGIN { self = 1 }", "must be followed by ->" },
        { "a:b:c:d:e { }", "more parts than provider:module:function:name" },
        { "pid$target::: { }", "no probe matches pid77:::" },
        { "BEGIN { $9 }", "$9 is not defined" },
        { "BEGIN { $traget }", "did you mean 'target'" },
        { "int x = 1;", "cannot give 'x' a value" },
        { "int;", "lacks a name" },
        { "int a`b;", "backquote" },
        { "short long x;", "'long' does not go with" },
        { "int f(int a) { }", "D has no functions" },
        { "BEGIN { (int x)1 }", "unexpected 'x' after a type" },
        { "provider p { probe a(); probe a(); };", "declared twice" },
        { "provider p { a(); };", "expected 'probe'" },
        { "provider p { probe a(int x) : (int y); };", "matches no native argument" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(providers_are_kept_as_written)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_true(harness_compile(&harness, "provider db { probe start(void); probe query__done("
                                          "const char *sql, unknown_t n) : (int n); };"));
    const struct provider_definition *provider = harness.program->providers.items[0];
    assert_string_equal(provider->name, "db");
    assert_int_equal(provider->probes.items[0].native_types.count, 0);
    const struct probe_definition *probe = &provider->probes.items[1];
    assert_string_equal(probe->name, "query__done");
    assert_string_equal(probe->native_types.items[0], "const char *");
    assert_string_equal(probe->native_types.items[1], "unknown_t");
    assert_string_equal(probe->translated_types.items[0], "int");
    assert_int_equal(probe->sources.items[0], 1);
    harness_close(&harness);
}

TEST(a_short_description_ends_at_the_given_part)
{
    struct harness harness;
    harness_open(&harness, false);
    struct source source = { "-f", "shop:buy", 8, false, PROBE_FUNCTION };
    assert_true(harness_compile_source(&harness, &source));
    assert_int_equal(harness.program->clauses.items[0]->probes.items[0]->id, 5);
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_c),
        cmocka_unit_test(casts_are_told_from_parentheses),
        cmocka_unit_test(clauses_and_declarations_are_told_apart),
        cmocka_unit_test(macro_variables_expand),
        cmocka_unit_test(bad_syntax_is_reported),
        cmocka_unit_test(providers_are_kept_as_written),
        cmocka_unit_test(a_short_description_ends_at_the_given_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
