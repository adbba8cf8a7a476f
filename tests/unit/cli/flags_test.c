#include "../unit.h"

#include "cli/flags.h"

#define SCRIPT "tests/unit/cli/interpreted.d"

static struct arena arena;
static struct trace_request request;
static struct error err;

#define PARSE(...) \
    flags_parse(&arena, (const char *const[]){ "dtrace", __VA_ARGS__, NULL }, &request, &err)
#define assert_parses(...) assert_int_equal(PARSE(__VA_ARGS__), INVOKE_TRACE)
#define assert_refused(outcome, message, ...)          \
    do {                                               \
        assert_int_equal(PARSE(__VA_ARGS__), outcome); \
        assert_contains(err.text, message);            \
    } while (0)

static void assert_macro_arguments(const char *expected)
{
    const char *joined = "";
    VEC_EACH (argument, &request.macro_arguments)
        joined = arena_printf(&arena, "%s[%s]", joined, *argument);
    assert_string_equal(joined, expected);
}

TEST(sources_keep_their_order_and_form)
{
    assert_parses("-Pa", "-m", "b", "-f", "c", "-n", "d", "-i", "1", "-s", SCRIPT);
    const enum probe_part parts[] = { PROBE_PROVIDER, PROBE_MODULE, PROBE_FUNCTION,
                                      PROBE_NAME,     PROBE_NAME,   PROBE_NAME };
    assert_int_equal(request.sources.count, COUNT_OF(parts));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        assert_int_equal(request.sources.items[i].last_part, parts[i]);
        assert_int_equal(request.sources.items[i].is_file, i == 5);
    }
    assert_string_equal(request.sources.items[0].name, "-P");
    assert_string_equal(request.sources.items[0].text, "a");
    assert_contains(request.sources.items[5].text, "BEGIN");
}

TEST(operands_stand_anywhere)
{
    assert_parses("one", "-n", "BEGIN", "two", "-q", "-", "--", "-5", "-q");
    assert_macro_arguments("[dtrace][one][two][-][-5][-q]");
}

TEST(script_is_argument_zero)
{
    assert_parses("-qs", SCRIPT, "7");
    assert_macro_arguments("[" SCRIPT "][7]");
    assert_true(request.options.quiet);
}

TEST(interpreter_line_is_split)
{
    const char *lines[] = { "-q -x strsize=99 -Cs", "-qCx strsize=99\t-s\r" };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_parses(lines[i], SCRIPT, "a b", "-Z");
        assert_true(request.options.quiet && request.options.cpp && request.options.zdefs);
        assert_int_equal(request.options.strsize, 99);
        assert_macro_arguments("[" SCRIPT "][a b]");
    }
}

TEST(target_may_begin_with_a_blank)
{
    assert_parses("-c ls -s", "-p 12", "-p", " 34 ", "-n", "BEGIN");
    assert_int_equal(request.targets.count, 3);
    assert_string_equal(request.targets.items[0].command, " ls -s");
    assert_null(request.targets.items[1].command);
    assert_int_equal(request.targets.items[1].pid, 12);
    assert_int_equal(request.targets.items[2].pid, 34);
}

TEST(flags_set_options)
{
    assert_parses("-FwH", "-b", "64k", "-xaggsortkey", "-n", "BEGIN");
    assert_true(request.options.flowindent && request.options.destructive);
    assert_true(request.options.cpphdrs && request.options.aggsortkey);
    assert_int_equal(request.options.bufsize, 64 * KIB);
}

TEST(only_single_valued_options_are_overrides)
{
    assert_parses("-DA=1", "-b1m", "-UB", "-I/", "-L/", "-xdefine=C", "-q", "-nBEGIN");
    assert_int_equal(request.options.library_directories.count, 1);
    assert_int_equal(request.overrides.count, 2);
    assert_string_equal(request.overrides.items[0].name, "bufsize");
    assert_string_equal(request.overrides.items[0].value, "1m");
    assert_null(request.overrides.items[1].value);
}

TEST(flags_choose_the_mode)
{
    assert_parses("-n", "BEGIN", "-64", "-Xa");
    assert_int_equal(request.mode, TRACE_RUN);
    assert_parses("-lv");
    assert_true(request.mode == TRACE_LIST && request.verbose && !request.show_code);
    assert_parses("-eSo", "log", "-nBEGIN");
    assert_true(request.mode == TRACE_COMPILE && request.show_code);
    assert_string_equal(request.output_path, "log");
    assert_int_equal(PARSE("-V"), INVOKE_VERSION);
    assert_int_equal(PARSE("--version"), INVOKE_VERSION);
    assert_int_equal(PARSE("-q", "--help"), INVOKE_HELP);
}

TEST(bad_usage_is_named)
{
    assert_refused(INVOKE_BAD_USAGE, "no probes", NULL);
    assert_refused(INVOKE_BAD_USAGE, "unknown flag -y", "-qy");
    assert_refused(INVOKE_BAD_USAGE, "unknown flag --list", "--list");
    assert_refused(INVOKE_BAD_USAGE, "-n needs a value", "-qn");
    assert_refused(INVOKE_BAD_USAGE, "negative operand", "-nBEGIN", "-5");
    assert_refused(INVOKE_BAD_USAGE, "negative operand", "-nBEGIN", "-37");
    assert_refused(INVOKE_BAD_USAGE, "-32 is not supported", "-32");
    assert_refused(INVOKE_BAD_USAGE, "-X takes", "-Xz");
    assert_refused(INVOKE_BAD_USAGE, "anonymous", "-a");
    assert_refused(INVOKE_BAD_USAGE, "anonymous", "-A");
    assert_refused(INVOKE_BAD_USAGE, "needs a provider file", "-h");
    assert_refused(INVOKE_BAD_USAGE, "cannot be used together", "-h", "-G");
}

TEST(bad_value_is_a_failure)
{
    assert_refused(INVOKE_FAILED, "no probes specified", "-q");
    assert_refused(INVOKE_FAILED, "invalid pid", "-p", "12x");
    assert_refused(INVOKE_FAILED, "invalid pid", "-p", "0");
    assert_refused(INVOKE_FAILED, "invalid pid", "-p", "4294967297");
    assert_refused(INVOKE_FAILED, "missing.d", "-s", "missing.d");
    assert_refused(INVOKE_FAILED, "nonesuch", "-x", "nonesuch=1");
    assert_refused(INVOKE_FAILED, "bufsize", "-b", "lots");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sources_keep_their_order_and_form),
        cmocka_unit_test(operands_stand_anywhere),
        cmocka_unit_test(script_is_argument_zero),
        cmocka_unit_test(interpreter_line_is_split),
        cmocka_unit_test(target_may_begin_with_a_blank),
        cmocka_unit_test(flags_set_options),
        cmocka_unit_test(only_single_valued_options_are_overrides),
        cmocka_unit_test(flags_choose_the_mode),
        cmocka_unit_test(bad_usage_is_named),
        cmocka_unit_test(bad_value_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
