/* What tests/e2e/test_json.py and test_flame.py cannot make a real kernel produce. */
#include "rig.h"

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}

static void json_names_each_kind_of_drop(void **state)
{
    static const char *const members[DROP_KIND_COUNT] = {
        [DROP_RECORD] = "\"record\",\"cpu\":1",
        [DROP_AGGREGATION] = "\"aggregation\",\"cpu\":1",
        [DROP_VARIABLE] = "\"variable\"",
        [DROP_SPECULATIVE] = "\"speculative\"",
        [DROP_NO_SPECULATION] = "\"speculation\"",
        [DROP_NO_SLOT] = "\"firing\",\"cpu\":1",
        [DROP_FAULT_IN_ERROR] = "\"error\",\"cpu\":1",
        [DROP_RECURSION] = "\"recursion\"",
    };
    struct rig *rig = *state;
    rig->options.oformat = OUTPUT_JSON;
    for (size_t kind = 0; kind < DROP_KIND_COUNT; kind++) {
        rig->cpus[1].state->drops[kind] = 5;
        assert_holds(rig_poll(rig),
                     arena_printf(&rig->arena,
                                  "{\"version\":1,\"type\":\"drop\",\"kind\":%s,\"count\":5,",
                                  members[kind]));
    }
}

static void json_closes_a_record_that_turns_out_malformed(void **state)
{
    struct rig *rig = *state;
    rig->options.oformat = OUTPUT_JSON;
    rig->probe_id = PROBE_HOSTILE;
    rig_action(rig, ACTION_TRACE, NULL, DATA(integer(1)));
    put_repeated(&rig->body, 'x', 8);
    assert_holds(rig_show(rig),
                 "\"name\":\"\\u001bc\"},\"actions\":[{\"action\":\"trace\",\"value\":1}]}\n"
                 "{\"version\":1,\"type\":\"error\",\"kind\":\"malformed\",\"buffer\":\"record\","
                 "\"count\":1,");
}

static void json_keeps_all_128_bits(void **state)
{
    static const struct type wide = { TYPE_INTEGER, "__int128", 16, .is_signed = true };
    static const uint64_t least[] = { 0, SIGN_BIT };
    struct rig *rig = *state;
    rig->options.oformat = OUTPUT_JSON;
    rig_action(rig, ACTION_TRACE, NULL, DATA(fixed(&wide, least, sizeof(least))));
    assert_holds(rig_show(rig), "\"value\":-170141183460469231731687303715884105728}");
}

static void json_has_nulls_for_unknown_names(void **state)
{
    static const uint64_t frames[] = { 0x9000 };
    struct rig *rig = *state;
    rig->options.oformat = OUTPUT_JSON;
    rig_action(rig, ACTION_TRACE, NULL, DATA(counted(&kernel_stack_type, frames, sizeof(frames))));
    assert_holds(rig_show(rig), "{\"frames\":[{\"address\":\"0x9000\",\"module\":null,"
                                "\"function\":null,\"offset\":null}],\"cut_short\":false}");
}

static void folding_merges_the_addresses_of_a_function(void **state)
{
    static const uint64_t stacks[][2] = {
        { AT_HOSTILE + 4, AT_VFS_READ + 8 },
        { AT_HOSTILE + 9, AT_VFS_READ + 20 },
        { AT_VFS_READ + 8, 0 },
        { 0, 0 },
    };
    struct rig *rig = *state;
    rig->options.oformat = OUTPUT_FOLDED;
    const struct aggregation *sum =
        rig_aggregation(rig, (struct aggregation){ "", .function = AGG_SUM },
                        DATA(counted(&kernel_stack_type, NULL, 0)));
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        rig_update(rig, sum, DATA(counted(&kernel_stack_type, stacks[i], sizeof(stacks[i]))),
                   1 << i);
    assert_string_equal(rig_finish(rig), "[no stack] 8\n"
                                         "vmlinux`vfs_read 4\n"
                                         "vmlinux`vfs_read;vmlinux`bad\\033name 3\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(json_names_each_kind_of_drop),
        RIG_TEST(json_closes_a_record_that_turns_out_malformed),
        RIG_TEST(json_keeps_all_128_bits),
        RIG_TEST(json_has_nulls_for_unknown_names),
        RIG_TEST(folding_merges_the_addresses_of_a_function),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
