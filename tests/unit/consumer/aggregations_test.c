#include "rig.h"

static struct aggregation *keyless(struct rig *rig, enum aggregating_function function)
{
    return rig_aggregation(rig, (struct aggregation){ .function = function }, NO_DATA);
}

static struct aggregation *by_name(struct rig *rig, enum aggregating_function function)
{
    return rig_aggregation(rig, (struct aggregation){ .function = function }, DATA(traced("")));
}

static void add(struct rig *rig, const struct aggregation *aggregation, const char *name,
                int64_t value)
{
    rig_update(rig, aggregation, DATA(traced(name)), value);
}

static const char *listed(struct rig *rig, const struct aggregation *aggregation)
{
    rig_printa(rig, "%s=%@d ", aggregation, NULL);
    return rig_show(rig);
}

static void scalars_merge_across_cpus(void **state)
{
    struct rig *rig = *state;
    static const struct {
        enum aggregating_function function;
        int64_t values[2];
    } cases[] = {
        { AGG_COUNT, { 0, 0 } },
        { AGG_SUM, { -30, 12 } },
        { AGG_MIN, { 6000000002, 6000000001 } },
        { AGG_MAX, { -17, -90 } },
        { AGG_AVG, { -10, -21 } },
        { AGG_STDDEV, { 20, 40 } },
        { AGG_SUM, { 5, -5 } },
    };
    keyless(rig, AGG_MAX);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct aggregation *aggregation = keyless(rig, cases[i].function);
        for (rig->cpu = 0; rig->cpu < 2; rig->cpu++)
            rig_update(rig, aggregation, NO_DATA, cases[i].values[rig->cpu]);
    }
    assert_string_equal(rig_finish(rig), "\n"
                                         "                2\n"
                                         "              -18\n"
                                         "       6000000001\n"
                                         "              -17\n"
                                         "              -15\n"
                                         "               10\n"
                                         "                0\n");
}

static void stddev_is_exact_for_large_values(void **state)
{
    struct rig *rig = *state;
    struct aggregation *spread = by_name(rig, AGG_STDDEV);
    for (int64_t i = 0; i < 5; i++) {
        add(rig, spread, "high", INT64_MAX - 100 * i);
        add(rig, spread, "low", INT64_MIN + 200 * i);
    }
    add(rig, spread, "close", 1000000);
    add(rig, spread, "close", 1000001);
    add(rig, spread, "wide", -4000000000000);
    add(rig, spread, "wide", 4000000000000);
    assert_string_equal(listed(rig, spread), "close=0 high=141 low=282 wide=4000000000000 ");
}

static void equal_keys_merge_whatever_their_form(void **state)
{
    struct rig *rig = *state;
    struct aggregation *calls = by_name(rig, AGG_COUNT);
    rig_update(rig, calls, DATA(fixed(&string_type, "read\0ing", 8)), 0);
    rig_update(rig, calls, DATA(literal("read")), 0);
    rig_update(rig, calls, DATA(probe_part(PROBE_READ_ENTRY, PROBE_FUNCTION)), 0);
    add(rig, calls, "read", 0);
    add(rig, calls, "reading", 0);
    rig_update(rig, calls, DATA(literal("\033own")), 0);
    add(rig, calls, "\033traced", 0);
    assert_string_equal(listed(rig, calls), "\033own=1 \\033traced=1 reading=1 read=4 ");
}

static void default_rows(void **state)
{
    struct rig *rig = *state;
    struct aggregation sum = { .function = AGG_SUM };
    struct datum wide = scalar(&type_long, 7);
    struct aggregation *mixed = rig_aggregation(rig, sum, DATA(traced(""), integer(0), wide));
    rig_update(rig, mixed, DATA(traced("shelf"), integer(-3), wide), 1);
    rig_update(rig, mixed, DATA(traced("shelf"), scalar(&type_long, 0xfffffffd), wide), 1);
    const char *table = "\n  shelf                                             "
                        "       -3                7                2\n";
    rig_printa(rig, NULL, mixed, NULL);
    assert_string_equal(rig_show(rig), table);
    assert_string_equal(rig_finish(rig), "\n");
}

static void symbols_merge_by_name_and_stacks_by_frames(void **state)
{
    struct rig *rig = *state;
    struct aggregation count = { .function = AGG_COUNT };
    struct aggregation *functions = rig_aggregation(rig, count, DATA(scalar(&function_type, 0)));
    struct aggregation *stacks = rig_aggregation(rig, count, DATA(scalar(&user_stack_type, 0)));
    static const uint64_t frames[] = { 7, AT_USER_MAIN + 1, 0 };
    for (size_t i = 0; i < 2; i++) {
        rig_update(rig, functions, DATA(scalar(&function_type, AT_VFS_READ + (int64_t)i)), 0);
        rig_update(rig, stacks, DATA(counted(&user_stack_type, frames, 16 + 8 * i)), 0);
    }
    assert_string_equal(rig_finish(rig),
                        "\n  vmlinux`vfs_read                                                  2\n"
                        "\n              seven`main+0x1\n                2\n");
}

static void printa_joins_and_sorts_by_any_column(void **state)
{
    struct rig *rig = *state;
    struct aggregation *trips = by_name(rig, AGG_SUM);
    struct aggregation *worst = by_name(rig, AGG_MAX);
    add(rig, trips, "tram", 3);
    add(rig, trips, "ferry", 1);
    add(rig, worst, "ferry", 35);
    add(rig, worst, "bike", 1);
    rig_printa(rig, "%-6s %@3d %4@d %@x\n", trips, worst, NULL);
    assert_string_equal(rig_show(rig),
                        "bike     0    1 1\nferry    1   35 23\ntram     3    0 0\n");
    rig->options.aggsortpos = 1;
    rig_printa(rig, "%@d/%@d ", trips, worst, NULL);
    assert_string_equal(rig_show(rig), "3/0 0/1 1/35 ");
}

static void sorting_by_key(void **state)
{
    struct rig *rig = *state;
    struct aggregation sum = { .function = AGG_SUM };
    struct aggregation *pairs = rig_aggregation(rig, sum, DATA(integer(0), traced("")));
    rig_update(rig, pairs, DATA(integer(100), traced("a")), 1);
    rig_update(rig, pairs, DATA(integer(-9), traced("b")), 3);
    rig_update(rig, pairs, DATA(integer(20), traced("a")), 2);
    static const struct {
        bool by_key, reversed;
        uint64_t position;
        const char *expected;
    } orders[] = {
        { false, false, 0, "100 20 -9 " }, { false, true, 0, "-9 20 100 " },
        { true, false, 0, "-9 20 100 " },  { true, false, 1, "20 100 -9 " },
        { true, true, 1, "-9 100 20 " },   { true, false, 5, "-9 20 100 " },
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        rig->options.aggsortkey = orders[i].by_key;
        rig->options.aggsortrev = orders[i].reversed;
        rig->options.aggsortkeypos = orders[i].position;
        rig_printa(rig, "%d ", pairs, NULL);
        assert_string_equal(rig_show(rig), orders[i].expected);
    }
}

static void trunc_keeps_either_end(void **state)
{
    struct rig *rig = *state;
    struct aggregation *points = by_name(rig, AGG_SUM);
    for (int i = 0; i < 300; i++)
        add(rig, points, arena_printf(&rig->arena, "k%d", i), i);
    rig_act_on(rig, ACTION_TRUNC, points, DATA(scalar(&type_long, INT64_MIN)));
    rig_act_on(rig, ACTION_TRUNC, points, DATA(integer(100)));
    rig_act_on(rig, ACTION_TRUNC, points, DATA(integer(-2)));
    assert_string_equal(listed(rig, points), "k200=200 k201=201 ");
    add(rig, points, "k200", 5);
    assert_string_equal(listed(rig, points), "k201=201 k200=205 ");
    rig_act_on(rig, ACTION_TRUNC, points, NO_DATA);
    assert_string_equal(listed(rig, points), "");
}

static void cleared_values_show_zero_and_start_afresh(void **state)
{
    struct rig *rig = *state;
    const struct aggregation *all[] = { by_name(rig, AGG_MIN), by_name(rig, AGG_MAX),
                                        by_name(rig, AGG_AVG), by_name(rig, AGG_STDDEV) };
    static const int64_t before[] = { 1, 9, 100, 7 };
    static const int64_t after[] = { 5, -5, 6, 50 };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        add(rig, all[i], "k", before[i]);
        rig_act_on(rig, ACTION_CLEAR, all[i], NO_DATA);
    }
    rig_printa(rig, "%s %@d %@d %@d %@d", all[0], all[1], all[2], all[3], NULL);
    assert_string_equal(rig_show(rig), "k 0 0 0 0");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        add(rig, all[i], "k", after[i]);
    rig_printa(rig, "%s %@d %@d %@d %@d", all[0], all[1], all[2], all[3], NULL);
    assert_string_equal(rig_show(rig), "k 5 -5 6 0");
}

static void normalize_changes_only_what_is_shown(void **state)
{
    struct rig *rig = *state;
    struct aggregation *grams = by_name(rig, AGG_SUM);
    add(rig, grams, "rice", 7900);
    add(rig, grams, "salt", 999);
    rig_act_on(rig, ACTION_NORMALIZE, grams, DATA(integer(1000)));
    rig_act_on(rig, ACTION_NORMALIZE, grams, DATA(integer(0)));
    assert_string_equal(listed(rig, grams), "salt=0 rice=7 ");
    assert_string_equal(rig_warnings(rig), "normalize() failed: cannot divide by zero\n");
    rig_act_on(rig, ACTION_DENORMALIZE, grams, NO_DATA);
    assert_string_equal(listed(rig, grams), "salt=999 rice=7900 ");
}

static void a_record_older_than_the_last_move_sees_nothing_new(void **state)
{
    struct rig *rig = *state;
    struct aggregation *calls = by_name(rig, AGG_COUNT);
    add(rig, calls, "k", 0);
    rig->time_ns = monotonic_ns();
    assert_string_equal(listed(rig, calls), "k=1 ");
    add(rig, calls, "k", 0);
    rig_act_on(rig, ACTION_TRUNC, calls, NO_DATA);
    assert_string_equal(rig_show(rig), "");
    rig->time_ns = 0;
    assert_string_equal(listed(rig, calls), "k=1 ");
}

static void an_empty_printa_leaves_the_final_print(void **state)
{
    struct rig *rig = *state;
    struct aggregation *calls = keyless(rig, AGG_COUNT);
    rig_printa(rig, "%@d", calls, NULL);
    assert_string_equal(rig_show(rig), "");
    rig_update(rig, calls, NO_DATA, 0);
    assert_string_equal(rig_finish(rig), "\n                1\n");
}

static void polling_makes_room_and_zeroes_the_half(void **state)
{
    struct rig *rig = *state;
    struct aggregation *calls = by_name(rig, AGG_COUNT);
    struct buffer_state *buffer = &rig->cpus[0].state->buffers[BUFFER_AGGREGATIONS];
    uint8_t *half = rig->cpus[0].halves[BUFFER_AGGREGATIONS][0];
    half[rig->memory.geometry.index_offset] = 1;
    int count = 0;
    for (; buffer->used[0] < RIG_CAPACITY / 4; count++) {
        if (count == 1)
            rig_poll(rig);
        assert_int_equal(buffer->active, 0);
        add(rig, calls, "k", 0);
    }
    rig_poll(rig);
    assert_int_equal(buffer->active, 1);
    assert_int_equal(buffer->used[0], 0);
    for (size_t i = 0; i < rig->memory.geometry.entries_offset + RIG_CAPACITY; i++)
        assert_int_equal(half[i], 0);
    assert_string_equal(listed(rig, calls), arena_printf(&rig->arena, "k=%d ", count));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(scalars_merge_across_cpus),
        RIG_TEST(stddev_is_exact_for_large_values),
        RIG_TEST(equal_keys_merge_whatever_their_form),
        RIG_TEST(default_rows),
        RIG_TEST(symbols_merge_by_name_and_stacks_by_frames),
        RIG_TEST(printa_joins_and_sorts_by_any_column),
        RIG_TEST(sorting_by_key),
        RIG_TEST(trunc_keeps_either_end),
        RIG_TEST(cleared_values_show_zero_and_start_afresh),
        RIG_TEST(normalize_changes_only_what_is_shown),
        RIG_TEST(a_record_older_than_the_last_move_sees_nothing_new),
        RIG_TEST(an_empty_printa_leaves_the_final_print),
        RIG_TEST(polling_makes_room_and_zeroes_the_half),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
