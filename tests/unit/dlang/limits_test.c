#include "../unit.h"

#include "harness.h"

/* `before`, then `open` so many times, `middle`, `close` as many times, and `after`. */
struct shape {
    const char *before, *open, *middle, *close, *after;
};

static bool compile_shape(struct harness *harness, const struct shape *shape, size_t count)
{
    size_t size = count * (strlen(shape->open) + strlen(shape->close)) + KIB;
    char *text = arena_alloc(&harness->arena, size);
    char *end = stpcpy(text, shape->before);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, shape->open);
    end = stpcpy(end, shape->middle);
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, shape->close);
    (void)stpcpy(end, shape->after);
    return harness_compile(harness, text);
}

TEST(deep_nesting_works_until_it_is_refused)
{
    static const struct shape shapes[] = {
        { "BEGIN { ", "pid + ", "1", "", " }" },
        { "BEGIN { ", "(", "1", ")", " }" },
        { "BEGIN { ", "!", "pid", "", " }" },
        { "BEGIN { ", "{", "1", "}", " }" },
        { "BEGIN { ", "if (pid) 1; else ", "2;", "", " }" },
        { "BEGIN { x = ", "pid ? 1 : ", "2", "", " }" },
        { "BEGIN { ", "strjoin(\"a\", ", "\"b\"", ")", " }" },
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct harness harness;
        harness_open(&harness, false);
        assert_true(compile_shape(&harness, &shapes[i], 1500));
        assert_false(compile_shape(&harness, &shapes[i], 50000));
        assert_contains(harness.error.text, "nested more than 2000 deep");
        harness_close(&harness);
    }
}

TEST(excess_is_refused)
{
    static const struct {
        struct shape shape;
        size_t count;
        const char *message;
    } cases[] = {
        { { "int ", "*", "p", "", ";" }, 100, "nested more than 64 deep" },
        { { "int ", "(*", "p", ")", ";" }, 50000, "nested more than" },
        { { "", "struct { ", "int a;", " } a;", "" }, 100, "nested more than 64 deep" },
        { { "struct s {", "int :1;", "", "", "};" }, 5000, "at most 4096 members" },
        { { "BEGIN { @[", "1,", "1", "", "] = count() }" }, 64, "at most 64 keys" },
        { { "BEGIN { printf(\"\"", ",1", "", "", ") }" }, 1024, "at most 1024 arguments" },
        { { "BEGIN {", "1;", "", "", "}" }, 1000001, "more than 1000000 operators" },
        { { "", "                ", "", "", " " }, MIB, "larger than the limit of 16 MiB" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct harness harness;
        harness_open(&harness, false);
        assert_false(compile_shape(&harness, &cases[i].shape, cases[i].count));
        assert_contains(harness.error.text, cases[i].message);
        harness_close(&harness);
    }
}

TEST(inlines_that_double_are_stopped)
{
    struct harness harness;
    harness_open(&harness, false);
    const char *text = "BEGIN { v40 } inline int v0 = pid;";
    for (int i = 0; i < 40; i++)
        text = arena_printf(&harness.arena, "%s inline int v%d = v%d + v%d;", text, i + 1, i, i);
    assert_false(harness_compile(&harness, text));
    assert_contains(harness.error.text, "expand to more than");
    harness_close(&harness);
}

TEST(unused_operands_get_a_warning)
{
    struct harness harness;
    harness_open(&harness, false);
    harness.options.argref = false;
    harness.host.macro_argument_count = 3;
    assert_true(harness_compile(&harness, "BEGIN { $1 }"));
    assert_string_equal(harness.warnings,
                        "extraneous argument 'lantern': the program does not refer to $2\n");
    harness_close(&harness);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deep_nesting_works_until_it_is_refused),
        cmocka_unit_test(excess_is_refused),
        cmocka_unit_test(inlines_that_double_are_stopped),
        cmocka_unit_test(unused_operands_get_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
