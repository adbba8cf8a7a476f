#include "../unit.h"

#include "harness.h"

TEST(arguments_are_converted)
{
    static const struct example examples[] = {
        { "copyinstr(arg0, 4); strchr(\"a\", 'b'); htons(pid)",
          "(copyinstr <uintptr_t>arg0 4:size_t) (strchr 'a' 98:char) (swap <uint16_t>pid)" },
        { "strtok(NULL, (char *)arg0); getminor(0x100002)",
          "(strtok <string>0:long <string><char *>arg0) 2:minor_t" },
        { "stack(); ustack(5); umod(arg0)",
          "(trace (stack 20)) (trace (stack 5)) (trace (symbol <uintptr_t>arg0))" },
        { "tracemem(arg0, 8, pid); setopt(\"quiet\"); exit(arg0)",
          "(tracemem <void *>arg0 8:size_t <int64_t>pid) (setopt 'quiet') (exit <int>arg0)" },
        { "print((timespec_t *)arg0); trace((char *)arg0)",
          "(print (* <timespec_t *>arg0)) (trace <char *>arg0)" },
        { "printf(\"%*d %s %A\", arg0, 1, (char *)arg1, arg2)",
          "(printf <int>arg0 1 <string><char *>arg1 (symbol <uintptr_t>arg2))" },
        { "pid ? printf(\"a\") : 1; 0 ? nope() : exit(0)", "(? pid printf 1) (exit 0)" },
        { "if (pid) commit(1); else trace(1); exit(0)", "(? pid (commit 1) (trace 1)) (exit 0)" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(bad_calls_are_refused)
{
    static const struct example examples[] = {
        { "pritnf(\"a\")", "did you mean 'printf'" },
        { "strlen()", "strlen() takes 1 argument, not 0" },
        { "substr(\"a\")", "takes at least 2 arguments" },
        { "substr(\"a\", 1, 2, 3)", "takes at most 3 arguments" },
        { "strlen(arg0)",
          "argument 1 of strlen() must be a string, not int64_t; for the string at an address" },
        { "exit(\"a\")", "must be an integer, not string" },
        { "copyin(stack(), 1)", "must be an address" },
        { "x = trace(1)", "trace() is an action and gives no value" },
        { "trace(pid ? exit(0) : 1)", "exit() is an action" },
        { "trace((void)1)", "nothing to record" },
        { "count()", "can only be assigned to an aggregation" },
        { "system(\"a\")", "system() is destructive" },
        { "stop()", "stop() is destructive" },
        { "copyout(0, 0, 0)", "copyout() is destructive" },
        { "panic()", "panic() is not supported" },
        { "chill(1)", "chill() is not supported" },
        { "msgdsize(0)", "no STREAMS" },
        { "tracemem(0, pid)", "must be an integer constant" },
        { "tracemem(0, 0)", "records from 1 to" },
        { "stack(2000)", "at most 1024 frames" },
        { "setopt(\"queit\")", "did you mean 'quiet'" },
        { "setopt(\"strsize\", \"9\")", "cannot change 'strsize'" },
        { "setopt(\"switchrate\", \"fast\")", "a rate or an interval" },
        { "printf(execname)", "must be a string constant" },
        { "printf(\"%z\")", "printf(): format conversion" },
        { "printf(\"%d %d\", 1)", "takes 2 values, but 1 is given" },
        { "printf(\"a\", 1)", "takes 0 values" },
        { "printf(\"%d\", \"a\")", "%d needs an integer or a pointer, but argument 2 is string" },
        { "printf(\"%s\", arg0)", "use copyinstr()" },
        { "printf(\"%f\", 1)", "needs a floating-point value" },
        { "printf(\"%k\", 1)", "needs a stack" },
        { "printf(\"%ws\", \"a\")", "needs an array of wchar_t" },
        { "printf(\"%@d\", 1)", "belongs in the format of printa()" },
        { "trace(1); speculate(1)", "speculate() may not follow an action that records" },
        { "speculate(1); speculate(1)", "speculate() may not follow speculate()" },
        { "speculate(1); exit(0)", "exit() may not follow speculate()" },
        { "speculate(1); commit(1)", "commit() may not follow speculate()" },
        { "speculate(1); @ = count()", "an aggregation may not follow speculate()" },
        { "if (pid) commit(1); stack()", "stack() may not follow commit()" },
        { "trace(1); commit(1)", "commit() may not follow an action" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | MUST_FAIL);
}

TEST(aggregation_keys_unify)
{
    static const struct example examples[] = {
        { "@a[pid] = count(); @a[arg0] = count()", "(@a <int64_t>pid) (@a arg0)" },
        { "@a[(char *)arg0] = sum(1); @a[\"x\"] = sum(1); @a[0] = sum(1)",
          "(@a <string><char *>arg0 1:int64_t) (@a 'x' 1:int64_t) (@a <string>0 1:int64_t)" },
        { "printa(\"%s %@d\", @a); @a[(char *)arg0] = count()",
          "printa@a (@a <string><char *>arg0)" },
        { "@ = lquantize(arg0, -5, ENOSYS, 2, 3); @l = llquantize(arg0, 10, 0, 6, 20)",
          "(@ arg0 3:int64_t) (@l arg0)" },
        { "1 ? @a[1, 2] = count() : @a[\"x\"] = sum(1); trunc(@a, 3)",
          "(@a 1 2) (trunc@a 3:int64_t)" },
        { "0 ? @a[1] = count() : 1; printa(\"%d %@d\", @a)", "1 do" },
        { "@a[1] = count(); @b[1L] = max(2); printa(@a, @b)",
          "(@a 1:long) (@b 1:long 2:int64_t) printa@a@b" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(misused_aggregations_are_refused)
{
    static const struct example examples[] = {
        { "@a = sum(1); @a = max(1)", "@a is assigned max() here, but sum() on line 1" },
        { "@a[1] = count(); @a = count()", "@a has 0 keys here, but 1" },
        { "@a[1] = count(); @a[\"x\"] = count()", "key 1 of @a is string here, but int" },
        { "@a[(void)1] = count()", "void cannot be a key" },
        { "@a = 1", "can only be assigned an aggregating function" },
        { "@a = cuont()", "did you mean 'count'" },
        { "@a++", "changes only through =" },
        { "@a = count(); trace(@a)", "has no value that a clause can read" },
        { "trace(@a = count())", "an update of @a gives no value" },
        { "@a = sum(count())", "can only be assigned to an aggregation" },
        { "@a = sum(\"x\")", "must be an integer" },
        { "@a = lquantize(1, 0, pid)",
          "the upper bound of lquantize() must be an integer constant" },
        { "@a = lquantize(1, 5, 5)", "must be under its upper bound" },
        { "@a = lquantize(1, 0, 5, 0)", "the step of lquantize()" },
        { "@a = lquantize(1, 0, 100000)", "at most 65535 buckets" },
        { "@a = lquantize(1, 1L << 63, 1)", "does not fit in 63 bits" },
        { "@a = lquantize(1, 0, 5); @a = lquantize(1, 0, 6)", "other buckets" },
        { "@a = llquantize(1, 1, 0, 1, 1)", "the factor of llquantize() must be from 2" },
        { "@a = llquantize(1, 10, 3, 2, 10)", "above its high one" },
        { "@a = llquantize(1, 10, 0, 2, 15)", "multiple or a divisor" },
        { "@a = llquantize(1, 10, 0, 2, 30)", "must divide 100" },
        { "@a = llquantize(1, 10, 0, 18, 10)", "overflows 64 bits" },
        { "@a = llquantize(1, 10, 0, 17, 10000)", "at most 65535 buckets" },
        { "@calls = count(); printa(@call)", "@call is never assigned; did you mean 'calls'" },
        { "printa(\"a\")", "needs an aggregation" },
        { "clear(1)", "must be an aggregation" },
        { "@a = count(); printa(\"%d\", @a)", "more keys than the 0 of @a" },
        { "@a[1] = count(); printa(\"%s\", @a)", "%s needs a string, but key 1 of @a is int" },
        { "@a = count(); printa(\"%@s\", @a)", "%@s cannot print" },
        { "@a = count(); printa(\"%@*d\", @a)", "cannot be *" },
        { "@a = count(); printa(\"%@d %@d %@d\", @a, @a)", "prints 3 values of 2" },
        { "@a = count(); @b[1] = count(); printa(@a, @b)", "@a has 0 keys, but @b has 1" },
        { "@a[\"x\"] = count(); @b[1] = count(); printa(@a, @b)",
          "key 1 is string in @a, but int in @b" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | MUST_FAIL);
}

TEST(traced_text_for_the_shell_gets_a_warning)
{
    struct harness harness;
    harness_open(&harness, false);
    harness.options.destructive = true;
    assert_true(
        harness_compile(&harness, "BEGIN { s = \"a\"; system(\"%q %d %s\", execname, pid, s) }"));
    assert_string_equal(harness.warnings, "");
    assert_true(harness_compile(&harness, "BEGIN { system(\"ls %s\", s) } END { s = execname }"));
    assert_contains(harness.warnings, "%q quotes");
    harness_close(&harness);
}

TEST(aggregations_are_numbered_by_first_mention)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_true(harness_compile(&harness, "END { clear(@b) } BEGIN { @a = count(); @b = avg(1) }"));
    const struct aggregation *first = harness.program->aggregations.items[0];
    assert_string_equal(first->name, "b");
    assert_int_equal(first->index, 0);
    assert_int_equal(first->function, AGG_AVG);
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_are_converted),
        cmocka_unit_test(bad_calls_are_refused),
        cmocka_unit_test(aggregation_keys_unify),
        cmocka_unit_test(misused_aggregations_are_refused),
        cmocka_unit_test(traced_text_for_the_shell_gets_a_warning),
        cmocka_unit_test(aggregations_are_numbered_by_first_mention),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
