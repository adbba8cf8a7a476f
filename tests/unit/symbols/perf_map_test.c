#include "symbols/perf_map.h"

#include "../unit.h"

struct rig {
    struct perf_map *map;
    char path[64];
    int warnings;
};

static void count_warning(void *context, const struct error *warning)
{
    struct rig *rig = context;
    assert_contains(warning->text, rig->path);
    rig->warnings++;
}

static int set_up(void **state)
{
    struct rig *rig = *state = must_calloc(1, sizeof(*rig));
    rig->map = perf_map_open(getpid(), (struct warner){ count_warning, rig });
    return snprintf(rig->path, sizeof(rig->path), "/tmp/perf-%d.map", getpid()) < 0;
}

static int tear_down(void **state)
{
    struct rig *rig = *state;
    perf_map_close(rig->map);
    unlink(rig->path);
    free(rig);
    return 0;
}

static void put(const struct rig *rig, const char *mode, const char *text)
{
    FILE *file = fopen(rig->path, mode);
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static const char *name_at(struct rig *rig, uint64_t address)
{
    const char *text = perf_map_name(rig->map, address).text;
    return text ? text : "none";
}

static void the_file_is_followed_as_it_grows_or_is_written_anew(void **state)
{
    assert_string_equal(name_at(*state, 0x10), "none");
    put(*state, "w", "10 8 first one\n0x20 0x8 unfin");
    assert_string_equal(name_at(*state, 0x17), "first one");
    assert_string_equal(name_at(*state, 0x18), "none");
    assert_string_equal(name_at(*state, 0x20), "none");
    put(*state, "a", "ished\n");
    assert_string_equal(name_at(*state, 0x20), "unfinished");
    put(*state, "w", "30 8 a longer file than the one before it\n");
    assert_string_equal(name_at(*state, 0x30), "a longer file than the one before it");
    assert_int_equal(((struct rig *)*state)->warnings, 0);
}

static void the_last_line_for_an_address_counts(void **state)
{
    struct rig *rig = *state;
    AUTO_ARENA struct arena arena = { 0 };
    const char *expected[1100] = { 0 };
    unsigned seed = 1;
    for (int i = 0; i < 700; i++) {
        int start = rand_r(&seed) % 1000, size = rand_r(&seed) % (i % 50 ? 5 : 100);
        const char *line = arena_printf(&arena, "%x %x %d\n", start, size, i);
        assert_int_equal(perf_map_add(rig->map, line, strlen(line)), strlen(line));
        while (size--)
            expected[start + size] = arena_printf(&arena, "%d", i);
        for (size_t at = 0; i % 100 == 0 && at < COUNT_OF(expected); at++)
            assert_string_equal(name_at(rig, at), expected[at] ? expected[at] : "none");
    }
}

static void bad_lines_cost_one_warning(void **state)
{
    put(*state, "w", "nonsense\n10\n20 ffffffffffffffff wraps\n30 1 good\n");
    assert_string_equal(name_at(*state, 0x30), "good");
    assert_int_equal(((struct rig *)*state)->warnings, 1);
}

static void another_user_cannot_name_the_code(void **state)
{
    struct rig *rig = *state;
    put(rig, "w", "10 8 planted\n");
    if (chown(rig->path, geteuid() + 1, (gid_t)-1) != 0) {
        print_message("giving a file away needs root\n");
        skip();
    }
    assert_string_equal(name_at(rig, 0x10), "none");
    assert_int_equal(rig->warnings, 1);
}

#define WITH_MAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_MAP(the_file_is_followed_as_it_grows_or_is_written_anew),
        WITH_MAP(the_last_line_for_an_address_counts),
        WITH_MAP(bad_lines_cost_one_warning),
        WITH_MAP(another_user_cannot_name_the_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
