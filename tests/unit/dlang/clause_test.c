#include "../unit.h"

#include "harness.h"

TEST(args_are_typed_for_each_probe)
{
    static const struct example examples[] = {
        { "demo:::entry { args[0] }", "<int>arg0" },
        { "demo:::entry { args[1] }", "<char *>arg1 | <long>arg1" },
        { "inline long size = sizeof (args[1] + 0 == 0 ? args[0] : args[0]); demo:::entry { size }",
          "4:long | 4:long" },
        { "closed { args[0]->tv_sec; args[1] }",
          "(bind <long>arg2 (/ it 1000000000:long)) (copyinstr <uintptr_t><char *>arg0)" },
        { "closed { args[0] != NULL }", "(!= <void *><long>arg2 0:void *)" },
        { "absent::: { args[0]->x } BEGIN { 1 }", " | 1" },
    };
    CHECK_EXAMPLES(examples, WHOLE_SCRIPT);
}

TEST(misused_args_are_refused)
{
    static const struct example examples[] = {
        { "BEGIN { args[0] }", "there is no args[0]: dtrace:::BEGIN has 0 typed arguments" },
        { "buy:entry { args[pid] }", "must be an integer constant" },
        { "buy:entry { args[32] }", "from 0 to 31" },
        { "demo:::entry { *args[1] }", "for demo:shop:sell:entry: cannot dereference long" },
        { "int a[args[0]];", "only in a clause" },
        { "absent::: { nope }", "unknown variable 'nope'" },
    };
    CHECK_EXAMPLES(examples, MUST_FAIL);
}

TEST(each_probe_is_in_one_part_of_a_clause)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_true(harness_compile(&harness, "demo:::entry, buy:entry { args[1] }"));
    struct clause *const *clauses = harness.program->clauses.items;
    assert_int_equal(clauses[0]->probes.count, 2);
    assert_int_equal(clauses[0]->probes.items[1]->id, 7);
    assert_int_equal(clauses[1]->probes.count, 1);
    assert_int_equal(clauses[1]->probes.items[0]->id, 6);
    harness_close(&harness);
}

TEST(only_an_empty_clause_has_the_default_action)
{
    struct harness harness;
    harness_open(&harness, false);
    assert_true(harness_compile(&harness, "BEGIN { } BEGIN { speculate(1) } BEGIN { x = 1 }"
                                          "BEGIN { if (0) x = 2; } END"));
    static const bool expected[] = { true, true, false, false, true };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_int_equal(harness.program->clauses.items[i]->has_default_action, expected[i]);
    harness_close(&harness);
}

TEST(adapters_share_variables_with_each_other_only)
{
    struct harness h;
    harness_open(&h, false);
    assert_true(harness_compile(&h, "inline int mine = 1; BEGIN { self->v = \"a\" }"));
    struct probe_signature event = { { { NULL, "short", NULL, 3 } }, 1 };
    const struct clause *clause;
    assert_true(compiler_check_adapter(h.compiler, "in", "/arg0 == EPERM/ { self->v = args[0]; }",
                                       &event, &clause, &h.error));
    assert_string_equal(dump_clause(&h.arena, clause),
                        "/(== arg0 1:int64_t)/ (= self->v <short>arg3)");
    assert_true(compiler_check_adapter(h.compiler, "out", "{ __arg[1] = self->v; }", &event,
                                       &clause, &h.error));
    assert_string_equal(dump_clause(&h.arena, clause), "(= arg1 <int64_t>self->v)");
    assert_int_equal(h.program->variables.count, 2);
    assert_int_equal(h.program->clauses.count, 1);
    assert_false(compiler_check_adapter(h.compiler, "bad", "/mine/", &event, &clause, &h.error));
    assert_contains(h.error.text, "unknown variable 'mine'");
    assert_false(
        compiler_check_adapter(h.compiler, "bad", "{ __arg[32] = 1 }", &event, &clause, &h.error));
    assert_contains(h.error.text, "__arg[0] to __arg[31]");
    harness_close(&h);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(args_are_typed_for_each_probe),
        cmocka_unit_test(misused_args_are_refused),
        cmocka_unit_test(each_probe_is_in_one_part_of_a_clause),
        cmocka_unit_test(only_an_empty_clause_has_the_default_action),
        cmocka_unit_test(adapters_share_variables_with_each_other_only),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
