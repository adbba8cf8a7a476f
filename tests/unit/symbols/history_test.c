/* What processes had mapped at each time, from made-up events of pids that cannot exist. */
#include "symbols/history.h"

#include "../unit.h"

#define PARENT 5000001
#define CHILD 5000002
#define PAGE (64 * KIB)
#define PAGES 40

static int set_up(void **state)
{
    struct history *history = *state = must_calloc(1, sizeof(*history));
    history->follows_everyone = true;
    return 0;
}

static int tear_down(void **state)
{
    history_free(*state);
    free(*state);
    return 0;
}

static struct life *tell(struct history *history, enum process_event_kind kind, uint64_t time_ns,
                         pid_t pid)
{
    return history_take(history, &(struct process_event){ kind, time_ns, pid,
                                                          kind == PROCESS_FORKED ? PARENT : 0 });
}

static void map(struct history *history, uint64_t time_ns, pid_t pid, uint64_t first_page,
                uint64_t pages, const char *path)
{
    struct mapping mapping = {
        first_page * PAGE, (first_page + pages) * PAGE, 0, { 1, path[0] != '\0' }, .path = path
    };
    history_take(history, &(struct process_event){ PROCESS_MAPPED, time_ns, pid, 0, mapping });
}

static const char *module_at(struct history *history, uint64_t time_ns, pid_t pid, uint64_t page)
{
    struct life *life = history_life(history, pid, time_ns);
    history_complete(history, life, 0, false);
    const char *name = view_name(history_view(history, life, time_ns), page * PAGE).module;
    return name ? name : "none";
}

static void a_view_is_of_its_own_time_across_fork_and_exec(void **state)
{
    tell(*state, PROCESS_EXECUTED, 1, PARENT);
    map(*state, 2, PARENT, 1, 1, "/absent/shell");
    tell(*state, PROCESS_FORKED, 3, CHILD);
    map(*state, 4, PARENT, 2, 1, "/absent/later");
    tell(*state, PROCESS_EXECUTED, 6, CHILD);
    map(*state, 7, CHILD, 1, 1, "/absent/command");
    assert_string_equal(module_at(*state, 5, CHILD, 1), "shell");
    assert_string_equal(module_at(*state, 5, CHILD, 2), "none");
    assert_string_equal(module_at(*state, 8, CHILD, 1), "command");
    assert_string_equal(module_at(*state, 3, PARENT, 2), "none");
    assert_string_equal(module_at(*state, 8, PARENT, 2), "later");
}

static void later_mappings_cover_earlier_ones_however_many_there_are(void **state)
{
    static const char *const paths[] = { "", "/absent/a", "/absent/b", "/absent/c" };
    static const char *const names[] = { "[jit]", "a", "b", "c" };
    const char *expected[PAGES] = { 0 };
    unsigned seed = 1;
    tell(*state, PROCESS_EXECUTED, 1, PARENT);
    for (uint64_t time_ns = 2; time_ns < 30000; time_ns++) {
        uint64_t first = (uint64_t)rand_r(&seed) % PAGES, which = (uint64_t)rand_r(&seed) % 4;
        uint64_t count = 1 + (uint64_t)rand_r(&seed) % MIN(PAGES - first, 9);
        map(*state, time_ns, PARENT, first, count, paths[which]);
        for (uint64_t page = first; page < first + count; page++)
            expected[page] = names[which];
        for (uint64_t page = 0; (time_ns < 50 || time_ns % 997 == 0) && page < PAGES; page++)
            assert_string_equal(module_at(*state, time_ns, PARENT, page),
                                expected[page] ? expected[page] : "none");
    }
    assert_true(history_life(*state, PARENT, HISTORY_NOW)->change_count < 20000);
}

static void strangers_are_not_followed_unless_everyone_is(void **state)
{
    ((struct history *)*state)->follows_everyone = false;
    assert_null(tell(*state, PROCESS_EXECUTED, 1, PARENT));
    assert_null(tell(*state, PROCESS_FORKED, 2, CHILD));
    history_life(*state, PARENT, 3);
    assert_non_null(tell(*state, PROCESS_FORKED, 4, CHILD));
}

static void a_dead_process_is_forgotten_at_the_second_sweep_unless_it_is_a_target(void **state)
{
    tell(*state, PROCESS_EXECUTED, 1, PARENT)->is_target = true;
    map(*state, 2, PARENT, 1, 1, "/absent/target");
    tell(*state, PROCESS_EXECUTED, 3, CHILD);
    map(*state, 4, CHILD, 1, 1, "/absent/other");
    history_sweep(*state);
    assert_string_equal(module_at(*state, 5, CHILD, 1), "other");
    history_sweep(*state);
    assert_string_equal(module_at(*state, 5, CHILD, 1), "none");
    assert_string_equal(module_at(*state, 5, PARENT, 1), "target");
}

static void proc_makes_up_for_lost_events(void **state)
{
    uint64_t own_code = (uintptr_t)set_up;
    struct life *life = tell(*state, PROCESS_EXECUTED, 1, getpid());
    history_complete(*state, life, 0, false);
    assert_null(view_name(history_view(*state, life, 2), own_code).module);
    tell(*state, PROCESS_EVENTS_LOST, 2, 0);
    history_complete(*state, life, history_stamp(getpid()) + 1, false);
    assert_null(view_name(history_view(*state, life, 2), own_code).module);
    history_complete(*state, life, history_stamp(getpid()), false);
    assert_string_equal(view_name(history_view(*state, life, 2), own_code).function, "set_up");
}

#define WITH_HISTORY(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_HISTORY(a_view_is_of_its_own_time_across_fork_and_exec),
        WITH_HISTORY(later_mappings_cover_earlier_ones_however_many_there_are),
        WITH_HISTORY(strangers_are_not_followed_unless_everyone_is),
        WITH_HISTORY(a_dead_process_is_forgotten_at_the_second_sweep_unless_it_is_a_target),
        WITH_HISTORY(proc_makes_up_for_lost_events),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
