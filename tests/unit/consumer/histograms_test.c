#include "rig.h"

#define HEADING "\n           value  ------------- Distribution ------------- count    \n"

static const struct aggregation quantize = { .function = AGG_QUANTIZE };
static const struct aggregation lquantize = {
    .function = AGG_LQUANTIZE, .low = -20, .high = 20, .step = 10
};
static const struct aggregation llquantize = {
    .function = AGG_LLQUANTIZE, .factor = 2, .low_magnitude = 1, .high_magnitude = 1, .steps = 2
};

static struct aggregation *filled(struct rig *rig, struct aggregation model, size_t first,
                                  const int64_t *counts, size_t count)
{
    struct aggregation *aggregation = rig_aggregation(rig, model, NO_DATA);
    for (size_t i = 0; i < count; i++)
        rig_count_in(rig, aggregation, NO_DATA, first + i, counts[i]);
    return aggregation;
}

static const char *printed(struct rig *rig, const struct aggregation *aggregation)
{
    rig_printa(rig, "%@d", aggregation, NULL);
    return rig_show(rig);
}

static void quantize_on_both_sides_of_zero(void **state)
{
    filled(*state, quantize, QUANTIZE_ZERO - 2, (int64_t[]){ 1, 0, 2, 5, 8 }, 5);
    assert_string_equal(rig_finish(*state),
                        "\n" HEADING
                        "              -4 |                                         0        \n"
                        "              -2 |@@@                                      1        \n"
                        "              -1 |                                         0        \n"
                        "               0 |@@@@@                                    2        \n"
                        "               1 |@@@@@@@@@@@@@                            5        \n"
                        "               2 |@@@@@@@@@@@@@@@@@@@@                     8        \n"
                        "               4 |                                         0        \n\n");
}

static void lquantize_has_overflow_rows(void **state)
{
    assert_string_equal(
        printed(*state, filled(*state, lquantize, 0, (int64_t[]){ 1, 2, 3, 0, 1, 3 }, 6)),
        HEADING "           < -20 |@@@@                                     1        \n"
                "             -20 |@@@@@@@@                                 2        \n"
                "             -10 |@@@@@@@@@@@@                             3        \n"
                "               0 |                                         0        \n"
                "              10 |@@@@                                     1        \n"
                "           >= 20 |@@@@@@@@@@@@                             3        \n");
}

static void llquantize_is_mirrored(void **state)
{
    assert_string_equal(printed(*state, filled(*state, llquantize, 1, (int64_t[]){ 1, 2, 1 }, 3)),
                        HEADING
                        "           <= -4 |                                         0        \n"
                        "              -2 |@@@@@@@@@@                               1        \n"
                        "       abs() < 2 |@@@@@@@@@@@@@@@@@@@@                     2        \n"
                        "               2 |@@@@@@@@@@                               1        \n"
                        "            >= 4 |                                         0        \n");
}

static void negative_counts_move_the_axis(void **state)
{
    struct rig *rig = *state;
    struct aggregation *mixed = filled(rig, lquantize, 0, (int64_t[]){ -1, 3 }, 2);
    struct aggregation *negative = filled(rig, quantize, 0, (int64_t[]){ -2 }, 1);
    assert_string_equal(printed(rig, mixed), HEADING
                        "           < -20                @@@@@|                     -1       \n"
                        "             -20                     |@@@@@@@@@@@@@@@      3        \n"
                        "             -10                     |                     0        \n");
    assert_string_equal(
        printed(rig, negative),
        HEADING "-4611686018427387904 @@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@| -2       \n"
                "-2305843009213693952                                         | 0        \n");
}

static void zoomed_normalized_and_cleared(void **state)
{
    struct rig *rig = *state;
    struct aggregation *sizes = filled(rig, lquantize, 0, (int64_t[]){ 100, 50 }, 2);
    rig->options.aggzoom = true;
    rig_act_on(rig, ACTION_NORMALIZE, sizes, DATA(integer(10)));
    assert_string_equal(printed(rig, sizes), HEADING
                        "           < -20 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@   10       \n"
                        "             -20 |@@@@@@@@@@@@@@@@@@@                      5        \n"
                        "             -10 |                                         0        \n");
    rig_act_on(rig, ACTION_CLEAR, sizes, NO_DATA);
    assert_string_equal(printed(rig, sizes), HEADING
                        "           < -20 |                                         0        \n"
                        "             -20 |                                         0        \n"
                        "             -10 |                                         0        \n");
}

static struct aggregation *two_histograms(struct rig *rig)
{
    struct aggregation *sizes = rig_aggregation(rig, quantize, DATA(traced("")));
    rig_count_in(rig, sizes, DATA(traced("few large")), QUANTIZE_ZERO + 5, 1);
    rig_count_in(rig, sizes, DATA(traced("many small")), QUANTIZE_ZERO + 1, 9);
    rig_count_in(rig, sizes, DATA(traced("many small")), QUANTIZE_ZERO + 2, 1);
    return sizes;
}

static void histograms_sort_by_the_sum_of_their_values(void **state)
{
    rig_printa(*state, "%s, ", two_histograms(*state), NULL);
    assert_string_equal(rig_show(*state), "many small, few large, ");
}

static void aggpack_gives_each_key_a_line(void **state)
{
    struct rig *rig = *state;
    rig->options.aggpack = true;
    struct aggregation *sizes = two_histograms(rig);
    setenv("LC_ALL", "C", 1);
    rig_printa(rig, NULL, sizes, NULL);
    assert_string_equal(rig_show(rig), "\n\n"
                                       "              key      min .-------. max      | count\n"
                                       "       many small        0 : X_    : 32       | 10\n"
                                       "        few large        0 :     X : 32       | 1\n");
    setenv("LC_ALL", "C.UTF-8", 1);
    rig_printa(rig, NULL, sizes, NULL);
    assert_non_null(strstr(rig_show(rig), " 0 : ▇▂    : 32 "));
}

static void agghist_gives_each_key_a_bar(void **state)
{
    struct rig *rig = *state;
    rig->options.agghist = true;
    struct aggregation sum = { .function = AGG_SUM };
    struct aggregation *calls = rig_aggregation(rig, sum, DATA(traced("")));
    rig_update(rig, calls, DATA(traced("read")), 3);
    rig_update(rig, calls, DATA(traced("open")), 1);
    assert_string_equal(rig_finish(rig),
                        "\n\n"
                        "              key  ------------- Distribution ------------- count    \n"
                        "             open |@@@@@@@@@@                               1        \n"
                        "             read |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@           3        \n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(quantize_on_both_sides_of_zero),
        RIG_TEST(lquantize_has_overflow_rows),
        RIG_TEST(llquantize_is_mirrored),
        RIG_TEST(negative_counts_move_the_axis),
        RIG_TEST(zoomed_normalized_and_cleared),
        RIG_TEST(histograms_sort_by_the_sum_of_their_values),
        RIG_TEST(aggpack_gives_each_key_a_line),
        RIG_TEST(agghist_gives_each_key_a_bar),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
