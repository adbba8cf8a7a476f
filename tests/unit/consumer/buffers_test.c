#include "rig.h"

#define FAR_FUTURE_NS (UINT64_C(1) << 62)

static void say_at(struct rig *rig, uint32_t cpu, uint64_t time_ns, const char *text)
{
    rig->cpu = cpu;
    rig->time_ns = time_ns;
    rig_say(rig, text);
}

static void say_out_of_order(struct rig *rig)
{
    say_at(rig, 0, 20, "b");
    say_at(rig, 0, 20, "c");
    say_at(rig, 0, 50, "f");
    say_at(rig, 0, 40, "e");
    say_at(rig, 1, 10, "a");
    say_at(rig, 1, 30, "d");
}

static void records_print_in_time_order(void **state)
{
    say_out_of_order(*state);
    assert_string_equal(rig_poll(*state), "abcdef");
    assert_string_equal(rig_poll(*state), "");
}

static void without_temporal_they_print_by_cpu(void **state)
{
    struct rig *rig = *state;
    rig->options.temporal = false;
    say_out_of_order(rig);
    assert_string_equal(rig_poll(rig), "bcfead");
}

static void records_newer_than_the_pass_wait_for_the_next(void **state)
{
    struct rig *rig = *state;
    say_at(rig, 0, 1, "a");
    say_at(rig, 0, FAR_FUTURE_NS + 2, "c");
    assert_string_equal(rig_poll(rig), "a");
    memset(rig->cpus[0].halves[BUFFER_RECORDS][0], 0xff, RIG_CAPACITY);
    say_at(rig, 1, 2, "b");
    say_at(rig, 1, FAR_FUTURE_NS + 3, "d");
    assert_string_equal(rig_poll(rig), "bc");
    say_at(rig, 1, FAR_FUTURE_NS + 4, "e");
    assert_string_equal(rig_drain(rig), "de");
}

static void a_firing_that_spans_a_switch_stays_together(void **state)
{
    struct rig *rig = *state;
    rig->options.temporal = false;
    say_at(rig, 0, FAR_FUTURE_NS, "b");
    say_at(rig, 1, 1, "a");
    assert_string_equal(rig_poll(rig), "a");
    say_at(rig, 0, FAR_FUTURE_NS, "c");
    assert_string_equal(rig_drain(rig), "bc");
}

static void an_idle_cpu_is_not_switched(void **state)
{
    struct rig *rig = *state;
    rig_say(rig, "a");
    rig_poll(rig);
    assert_int_equal(rig->cpus[0].state->buffers[BUFFER_RECORDS].active, 1);
    assert_int_equal(rig->cpus[1].state->buffers[BUFFER_RECORDS].active, 0);
}

static void a_half_in_use_is_left_for_later(void **state)
{
    struct rig *rig = *state;
    say_at(rig, 0, 1, "a");
    say_at(rig, 1, 2, "b");
    rig->cpus[0].state->slot_busy[RIG_SLOTS - 1] = 1;
    assert_string_equal(rig_poll(rig), "b");
    say_at(rig, 0, 3, "c");
    assert_string_equal(rig_poll(rig), "");
    rig->cpus[0].state->slot_busy[RIG_SLOTS - 1] = 0;
    assert_string_equal(rig_drain(rig), "ac");
}

static void a_speculation_prints_where_it_was_committed(void **state)
{
    struct rig *rig = *state;
    rig->options.quiet = false;
    say_at(rig, 0, 20, "before");
    rig->cpu = 1;
    rig->time_ns = 10;
    rig->probe_id = PROBE_READ_ENTRY;
    rig_action(rig, ACTION_PRINTF, "guess", NO_DATA);
    rig_wrap(rig, 0);
    size_t size = rig->body.length;
    put_bytes(&rig->body, arena_copy(&rig->arena, rig->body.bytes, size), size);
    rig->cpu = 0;
    rig->time_ns = 30;
    rig_wrap(rig, RECORD_COMMITTED);
    rig_submit(rig);
    assert_string_equal(rig_poll(rig), "CPU     ID                    FUNCTION:NAME\n"
                                       "  0      1                           :BEGIN before\n"
                                       "  1      4                       read:entry guess\n"
                                       "  1      4                       read:entry guess\n");
}

static void fill_keeps_records_until_the_end(void **state)
{
    struct rig *rig = *state;
    rig->options.bufpolicy = BUFFER_FILL;
    rig_say(rig, "a");
    assert_string_equal(rig_poll(rig), "");
    assert_int_equal(rig->cpus[0].state->buffers[BUFFER_RECORDS].active, 0);
    assert_string_equal(rig_drain(rig), "a");
    rig_say(rig, "end");
    assert_string_equal(rig_drain(rig), "end");
}

static void ring_keeps_the_latest_whole_records(void **state)
{
    struct rig *rig = *state;
    rig->options.bufpolicy = BUFFER_RING;
    rig->options.temporal = false;
    rig->options.bufsize = 3 * (sizeof(struct record_header) + 8) + 8;
    struct buffer_state *buffer = &rig->cpus[0].state->buffers[BUFFER_RECORDS];
    buffer->active = 1;
    rig_say(rig, "a");
    rig_say(rig, "b");
    rig_say(rig, "c");
    buffer->active = 0;
    rig_say(rig, "d");
    say_at(rig, 1, 0, "e");
    assert_string_equal(rig_poll(rig), "");
    assert_string_equal(rig_drain(rig), "bcde");
    say_at(rig, 0, 0, "end");
    assert_string_equal(rig_drain(rig), "end");
}

static void fault(struct rig *rig, uint32_t statement, enum fault kind, uint64_t value, int times)
{
    struct fault_site site = { { .file = "a.d", .line = 7 }, statement };
    struct fault_report report = { 2, (uint32_t)rig->schema.fault_sites.count, kind, value };
    VEC_PUSH(&rig->arena, &rig->schema.fault_sites, site);
    while (times--) {
        put_bytes(&rig->body, &report, sizeof(report));
        rig_wrap(rig, RECORD_FAULT);
        rig_submit(rig);
    }
}

static void faults_are_reported_in_order_with_the_output(void **state)
{
    struct rig *rig = *state;
    fault(rig, 0, FAULT_DIVIDE_BY_ZERO, 0, 1);
    rig_say(rig, "abc");
    fault(rig, 2, FAULT_BAD_ADDRESS, 0x48, 1);
    rig_say(rig, "def");
    assert_string_equal(rig_poll(rig), "abcdef");
    assert_int_equal(rig->output_size_at_warning, 3);
    assert_string_equal(rig_warnings(rig), "7: error on enabled probe ID 3 (ID 1: dtrace:::BEGIN): "
                                           "divide-by-zero in predicate\n"
                                           "7: error on enabled probe ID 3 (ID 1: dtrace:::BEGIN): "
                                           "invalid address (0x48) in action #2\n");
}

static void a_flood_of_faults_is_counted(void **state)
{
    struct rig *rig = *state;
    fault(rig, 1, FAULT_BAD_INDEX, 9, 100);
    rig_poll(rig);
    const char *warnings = rig_warnings(rig);
    const char *one = "7: error on enabled probe ID 3 (ID 1: dtrace:::BEGIN): "
                      "index out of bounds (9) in action #1\n";
    for (int i = 0; i < 10; i++, warnings += strlen(one))
        assert_memory_equal(warnings, one, strlen(one));
    assert_string_equal(warnings, "7: 90 more errors on enabled probe ID 3 (ID 1: dtrace:::BEGIN): "
                                  "index out of bounds in action #1\n");
}

static void each_drop_is_reported_once(void **state)
{
    struct rig *rig = *state;
    rig->cpus[0].state->drops[DROP_RECORD] = 5;
    rig->cpus[1].state->drops[DROP_AGGREGATION] = 1;
    rig->cpus[0].state->drops[DROP_SPECULATIVE] = 2;
    rig->cpus[1].state->drops[DROP_SPECULATIVE] = 2;
    rig_poll(rig);
    assert_string_equal(rig_warnings(rig), "5 drops on CPU 0 (raise -x bufsize or -x switchrate)\n"
                                           "1 aggregation drop on CPU 1 (raise -x aggsize)\n"
                                           "4 speculative drops (raise -x specsize)\n");
    rig->options.droptags = true;
    rig->cpus[0].state->drops[DROP_RECORD] = 7;
    rig_poll(rig);
    assert_string_equal(
        rig_warnings(rig),
        "[DTRACEDROP_PRINCIPAL] 2 drops on CPU 0 (raise -x bufsize or -x switchrate)\n");
}

static void malformed_records_are_reported_and_skipped(void **state)
{
    struct rig *rig = *state;
    struct datum overlong = traced("x");
    overlong.word = UINT64_MAX;
    rig_action(rig, ACTION_PRINTF, "%s", DATA(overlong));
    rig_fire(rig);
    rig_action(rig, ACTION_PRINTF, "%s", DATA(probe_part(999, PROBE_NAME)));
    rig_fire(rig);
    put_repeated(&rig->body, 'x', 8);
    rig_fire(rig);
    rig_say(rig, "sound");
    put_repeated(&rig->body, 'x', 32);
    rig_submit(rig);
    assert_string_equal(rig_poll(rig), "sound");
    assert_string_equal(rig_warnings(rig),
                        "skipped malformed data at 4 places in the record buffers\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(records_print_in_time_order),
        RIG_TEST(without_temporal_they_print_by_cpu),
        RIG_TEST(records_newer_than_the_pass_wait_for_the_next),
        RIG_TEST(a_firing_that_spans_a_switch_stays_together),
        RIG_TEST(an_idle_cpu_is_not_switched),
        RIG_TEST(a_half_in_use_is_left_for_later),
        RIG_TEST(a_speculation_prints_where_it_was_committed),
        RIG_TEST(fill_keeps_records_until_the_end),
        RIG_TEST(ring_keeps_the_latest_whole_records),
        RIG_TEST(faults_are_reported_in_order_with_the_output),
        RIG_TEST(a_flood_of_faults_is_counted),
        RIG_TEST(each_drop_is_reported_once),
        RIG_TEST(malformed_records_are_reported_and_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
