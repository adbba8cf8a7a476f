#include "../unit.h"

#include "harness.h"

TEST(constants_fold_by_the_rules_of_c)
{
    static const struct example examples[] = {
        { "-47 / 5; -47 % 5; 47 % -5; -200 >> 3; 1 << 33; ~5; !5", "-9 -2 2 -25 2 -6 0" },
        { "-1 > 1u; -1 > 1L; (char)200; (uint8_t)200 + (uint8_t)200", "1 0 -56:char 400" },
        { "(-2147483647 - 1) / -1; (1L << 63) % -1; (_Bool)256", "-2147483648 0:long 1:_Bool" },
        { "\"car\" < \"carpet\"; \"a\" == \"a\"; \"\" == NULL; sizeof (\"abc\")",
          "1 1 1 4:size_t" },
        { "0 && nope; 1 || nope; trace(1 ? 2 : nope)", "0 1 (trace 2)" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(conversions_are_explicit)
{
    static const struct example examples[] = {
        { "pid + arg0; -arg0; ~pid; !pid",
          "(+ <int64_t>pid arg0) (- 0:int64_t arg0) (^ pid -1:pid_t) (== pid 0:pid_t)" },
        { "pid < uid; (char)pid << arg0", "(< <uid_t>pid uid) (<< <int><char>pid arg0)" },
        { "pid ^^ tid; 1 && pid", "(!= (!= pid 0:pid_t) (!= tid 0:id_t)) (!= pid 0:pid_t)" },
        { "execname == NULL; !execname",
          "(== execname <string>0:long) (== (!= execname <string>0) 0)" },
        { "(char *)arg0 == \"a\"; stringof(arg0)", "(== <string><char *>arg0 'a') <string>arg0" },
        { "trace(pid ? \"a\" : NULL)", "(trace (? pid 'a' <string>0:long))" },
        { "trace((1, \"a\")); execname[1]; *execname",
          "(trace (do 1 'a')) ([] execname 1:int64_t) (* <char *>execname)" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(pointer_arithmetic_is_scaled)
{
    static const struct example examples[] = {
        { "(int *)arg0 + 2; ((short *)arg0)[1]",
          "(+ <int *>arg0 8:uintptr_t) (* (+ <short *>arg0 2:uintptr_t))" },
        { "(int *)arg0 - pid", "(- <int *>arg0 (* <uintptr_t>pid 4:uintptr_t))" },
        { "(int *)24 - (int *)8; (void *)8 + 1; 1 + (long *)8", "4:long 9:void * 16:long *" },
        { "stringof(*(userland char **)arg0)", "(copyinstr <uintptr_t>(user* <char **>arg0))" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE);
}

TEST(ill_typed_expressions_are_refused)
{
    static const struct example examples[] = {
        { "1 / 0", "1:11: division by zero" },
        { "pid % (1 - 1)", "division by zero" },
        { "\"a\" + \"b\"", "strjoin() joins strings" },
        { "execname == arg0", "use copyinstr()" },
        { "-execname", "operator - cannot be applied to string" },
        { "(int *)arg0 * 2", "operator * cannot be applied to int * and int" },
        { "(int *)arg0 == (long *)arg0", "operator == cannot" },
        { "*(double *)arg0 + 1", "no floating-point arithmetic" },
        { "(double)1", "no floating-point arithmetic or conversions" },
        { "(int)*(timespec_t *)arg0", "cannot convert struct timespec to int" },
        { "trace(pid ? 1 : \"a\")", "the arms of ?: do not agree" },
        { "if (*(timespec_t *)arg0) 1;", "a condition must be" },
        { "*arg0", "cast it to one first" },
        { "*alloca(4)", "cannot dereference void *" },
        { "&pid", "not in memory" },
        { "pid[0]", "has no [ ]" },
        { "execname[1, 2]", "takes one index" },
        { "execname[\"a\"]", "index must be an integer" },
        { "execname[256]", "index 256 is outside string" },
        { "pid.x", "not a structure or union" },
        { "((timespec_t *)arg0).tv_sec", "write ->tv_sec" },
        { "(*(timespec_t *)arg0)->tv_sec", "write .tv_sec" },
        { "((timespec_t *)arg0)->tv_sce", "did you mean 'tv_sec'" },
        { "(unit64_t)1", "did you mean 'uint64_t'" },
        { "((struct nope *)arg0)->x", "struct nope is not defined" },
        { "sizeof (void)", "has no size" },
        { "x = bcopy(0, 0, 0)", "its type is void" },
        { "hrtime_t + 1", "'hrtime_t'" },
        { "uregs[21]", "uregs[] has 21 elements" },
        { "uregs", "needs one index" },
        { "vmregs[0]", "vmregs[] is not supported" },
        { "`absent", "no symbol absent" },
        { "a``b", "is not of the form" },
    };
    CHECK_EXAMPLES(examples, IN_CLAUSE | MUST_FAIL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_fold_by_the_rules_of_c),
        cmocka_unit_test(conversions_are_explicit),
        cmocka_unit_test(pointer_arithmetic_is_scaled),
        cmocka_unit_test(ill_typed_expressions_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
