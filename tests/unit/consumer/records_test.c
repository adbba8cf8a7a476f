#include <errno.h>
#include <signal.h>

#include "rig.h"

#define DUMP_HEADING \
    "\n             0  1  2  3  4  5  6  7  8  9  a  b  c  d  e  f  0123456789abcdef\n"

static const char *shown(struct rig *rig, enum action_kind kind, struct data operands)
{
    rig_action(rig, kind, NULL, operands);
    return rig_show(rig);
}

static void default_layout(void **state)
{
    struct rig *rig = *state;
    rig->options.quiet = false;
    rig_action(rig, ACTION_TRACE, NULL, DATA(integer(512)));
    rig_action(rig, ACTION_TRACE, NULL, DATA(literal("kettle")));
    rig_fire(rig);
    rig_action(rig, ACTION_PRINTF, "%d cups", DATA(integer(4)));
    rig_action(rig, ACTION_EXIT, NULL, DATA(integer(0)));
    assert_string_equal(rig_show(rig), "CPU     ID                    FUNCTION:NAME\n"
                                       "  0      1                           :BEGIN         512  "
                                       "kettle                           \n"
                                       "  0      1                           :BEGIN 4 cups\n");
    rig->cpu = 1;
    rig->probe_id = PROBE_HOSTILE;
    assert_string_equal(rig_show(rig), "  1      8                          f:\\033c \n");
    assert_string_equal(rig_finish(rig), "\n");
}

static void trace_pads_by_type_unless_quiet(void **state)
{
    struct rig *rig = *state;
    const struct datum values[] = { scalar(&type_char, -1), scalar(&type_short, 2),
                                    scalar(&type_long, -3), scalar(&type_uint64, 4) };
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(values); i++)
            rig_action(rig, ACTION_TRACE, NULL, DATA(values[i]));
        const char *text = rig_show(rig);
        if (rig->options.quiet)
            assert_string_equal(text, "-12-34");
        else
            assert_string_equal(strstr(text, ":BEGIN"),
                                ":BEGIN   -1     2                  -3                    4\n");
        rig->options.quiet = false;
    }
}

static void trace_tells_text_from_bytes(void **state)
{
    struct rig *rig = *state;
    const struct type *array = type_array_of(&rig->arena, &type_char, 6);
    assert_string_equal(shown(rig, ACTION_TRACE, DATA(fixed(array, "ls\0sh\0", 6))), "ls");
    assert_string_equal(shown(rig, ACTION_TRACE, DATA(fixed(array, "A\0\0\5\xff!", 6))),
                        DUMP_HEADING
                        "         0: 41 00 00 05 ff 21                                A....!\n");
    rig->options.rawbytes = true;
    assert_string_equal(shown(rig, ACTION_TRACE, DATA(traced("hi"))), DUMP_HEADING
                        "         0: 68 69 00                                         hi.\n");
}

static void trace_of_stacks_and_symbols(void **state)
{
    struct rig *rig = *state;
    static const uint64_t frames[] = { AT_VFS_READ + 5, 0xabc, 0, 0xdef };
    assert_string_equal(shown(rig, ACTION_TRACE, DATA(counted(&kernel_stack_type, frames, 32))),
                        "\n              vmlinux`vfs_read+0x5\n              0xabc\n");
    assert_string_equal(shown(rig, ACTION_TRACE, DATA(scalar(&module_type, AT_VFS_READ))),
                        "  vmlinux                                           ");
}

static void tracemem_shows_as_much_as_asked(void **state)
{
    struct rig *rig = *state;
    struct datum memory =
        fixed(type_array_of(&rig->arena, &type_char, 18), "Harbour\tlights, \xff\x7f", 18);
    const char *all = DUMP_HEADING
        "         0: 48 61 72 62 6f 75 72 09 6c 69 67 68 74 73 2c 20  Harbour.lights, \n"
        "        10: ff 7f                                            ..\n";
    assert_string_equal(shown(rig, ACTION_TRACEMEM, DATA(memory)), all);
    assert_string_equal(shown(rig, ACTION_TRACEMEM, DATA(memory, integer(99))), all);
    assert_string_equal(shown(rig, ACTION_TRACEMEM, DATA(memory, integer(1))), DUMP_HEADING
                        "         0: 48                                               H\n");
}

static const struct type *structure(struct rig *rig, const char *name,
                                    const struct member_declaration *members, size_t count)
{
    struct type *type = type_declare(&rig->arena, TYPE_STRUCT, name);
    assert_true(type_define_members(&rig->arena, type, members, count));
    return type;
}

static void print_names_members(void **state)
{
    struct rig *rig = *state;
    static const struct enumerator colours[] = { { "RED", 0 }, { "NONE", -1 } };
    struct type *colour = type_declare(&rig->arena, TYPE_ENUM, "enum colour");
    type_define_enumerators(colour, (struct enumerator_list){ colours, COUNT_OF(colours) });
    const struct type *point =
        structure(rig, "struct point", &(struct member_declaration){ "x", &type_short }, 1);
    const struct member_declaration members[] = {
        { "count", &type_int },
        { "name", type_array_of(&rig->arena, &type_char, 4) },
        { "low", &type_unsigned_int, true, 3 },
        { "high", &type_unsigned_int, true, 9 },
        { "colour", colour },
        { "next", &type_void_pointer },
        { "origin", point },
        { "path", type_array_of(&rig->arena, point, 2) },
        { "raw", type_array_of(&rig->arena, &type_char, 2) },
    };
    static const struct {
        int count;
        char name[4];
        unsigned low : 3, high : 9;
        int colour;
        void *next;
        short origin, path[2];
        char raw[2];
    } object = { -1, "abc", 5, 0x123, -1, NULL, 1, { 2, 3 }, { 'a', 033 } };
    const struct type *type = structure(rig, "struct shape", members, COUNT_OF(members));
    assert_string_equal(shown(rig, ACTION_PRINT, DATA(fixed(type, &object, sizeof(object)))),
                        "struct shape {\n"
                        "    int count = 0xffffffff\n"
                        "    char [4] name = [ \"abc\" ]\n"
                        "    unsigned int low :3 = 0x5\n"
                        "    unsigned int high :9 = 0x123\n"
                        "    enum colour colour = NONE\n"
                        "    void *next = 0\n"
                        "    struct point origin = {\n"
                        "        short x = 0x1\n"
                        "    }\n"
                        "    struct point [2] path = [\n"
                        "        struct point {\n"
                        "            short x = 0x2\n"
                        "        },\n"
                        "        struct point {\n"
                        "            short x = 0x3\n"
                        "        }\n"
                        "    ]\n"
                        "    char [2] raw = [ 'a', 0x1b ]\n"
                        "}\n");
    assert_string_equal(shown(rig, ACTION_PRINT, DATA(scalar(&type_void_pointer, 16))),
                        "void * 0x10\n");
    assert_string_equal(shown(rig, ACTION_PRINT, DATA(traced("a\033"))), "string \"a\\033\"\n");
}

static void flow_indent_gives_one_arrow_to_a_firing(void **state)
{
    struct rig *rig = *state;
    rig->options.quiet = false;
    rig->options.flowindent = true;
    static const uint32_t probes[] = { PROBE_READ_ENTRY, PROBE_VFS_ENTRY,  PROBE_VFS_ENTRY,
                                       PROBE_VFS_RETURN, PROBE_VFS_RETURN, PROBE_READ_RETURN,
                                       PROBE_ID_END };
    for (size_t i = 0; i < COUNT_OF(probes); i++) {
        rig->time_ns += rig->probe_id != probes[i];
        rig->probe_id = probes[i];
        rig_fire(rig);
    }
    assert_string_equal(rig_poll(rig), "CPU FUNCTION                                 \n"
                                       "  0  => read                                  \n"
                                       "  0    -> vfs_read                            \n"
                                       "  0     | vfs_read:entry                      \n"
                                       "  0     | vfs_read:return                     \n"
                                       "  0    <- vfs_read                            \n"
                                       "  0  <= read                                  \n"
                                       "  0 | :END                                    \n");
}

static void system_prints_in_order_and_gets_raw_bytes(void **state)
{
    struct rig *rig = *state;
    rig_action(rig, ACTION_PRINTF, "before ", NO_DATA);
    rig_action(rig, ACTION_SYSTEM, "printf %%s %q", DATA(traced("it's; \033 $HOME")));
    rig_action(rig, ACTION_PRINTF, " after", NO_DATA);
    assert_string_equal(rig_show(rig), "before it's; \033 $HOME after");
}

static void system_restores_signals(void **state)
{
    struct rig *rig = *state;
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, &before);
    sighandler_t handler = signal(SIGUSR2, SIG_IGN);
    rig_action(rig, ACTION_SYSTEM, "echo one; kill -USR1 $$; echo survived", NO_DATA);
    rig_action(rig, ACTION_SYSTEM, "echo two; kill -USR2 $$; echo survived", NO_DATA);
    const char *text = rig_show(rig);
    (void)signal(SIGUSR2, handler);
    sigprocmask(SIG_SETMASK, &before, NULL);
    assert_string_equal(text, "one\ntwo\n");
}

static void freopen_redirects_until_given_nothing(void **state)
{
    struct rig *rig = *state;
    rig_action(rig, ACTION_PRINTF, "a", NO_DATA);
    rig_action(rig, ACTION_FREOPEN, "%s/%s", DATA(literal(rig->directory), traced("x\033")));
    rig_action(rig, ACTION_PRINTF, "lost", NO_DATA);
    rig_action(rig, ACTION_FTRUNCATE, NULL, NO_DATA);
    rig_action(rig, ACTION_SYSTEM, "echo b", NO_DATA);
    rig_action(rig, ACTION_FREOPEN, "/dev/null/%s", DATA(traced("\033")));
    rig_action(rig, ACTION_PRINTF, "c", NO_DATA);
    rig_action(rig, ACTION_FREOPEN, "", NO_DATA);
    rig_action(rig, ACTION_PRINTF, "d", NO_DATA);
    assert_string_equal(rig_show(rig), "ad");
    assert_string_equal(rig_read_file(rig, arena_printf(&rig->arena, "%s/x\033", rig->directory)),
                        "b\nc");
    assert_string_equal(rig_warnings(rig),
                        "freopen() failed: cannot open /dev/null/\\033: Not a directory\n");
}

static void setopt_changes_only_dynamic_options(void **state)
{
    struct rig *rig = *state;
    rig_action(rig, ACTION_SETOPT, NULL, DATA(literal("aggsortkey")));
    rig_action(rig, ACTION_SETOPT, NULL, DATA(literal("stackindent"), traced("3")));
    rig_action(rig, ACTION_SETOPT, NULL, DATA(literal("strsize"), literal("9")));
    assert_string_equal(rig_show(rig), "");
    assert_true(rig->options.aggsortkey);
    assert_int_equal(rig->options.stackindent, 3);
    assert_string_equal(
        rig_warnings(rig),
        "setopt() failed: 'strsize' is not an option that can change while tracing\n");
    shown(rig, ACTION_SETOPT, DATA(literal("stackindent"), literal("many")));
    assert_non_null(strstr(rig_warnings(rig), "setopt() failed: "));
}

static void a_full_disk_is_an_error(void **state)
{
    struct rig *rig = *state;
    rig->path = "/dev/full";
    rig_say(rig, "text");
    struct error err;
    assert_false(consumer_poll(rig_consumer(rig), &err));
    assert_string_equal(err.text, "cannot write to /dev/full");
    assert_int_equal(err.cause, ENOSPC);
    assert_false(consumer_finish(rig->consumer, &err));
}

static void a_closed_pipe_is_an_error(void **state)
{
    struct rig *rig = *state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    rig->path = arena_printf(&rig->arena, "/proc/self/fd/%d", ends[1]);
    rig_consumer(rig);
    close(ends[0]);
    close(ends[1]);
    rig_say(rig, "text");
    struct error err;
    sighandler_t handler = signal(SIGPIPE, SIG_IGN);
    assert_false(consumer_poll(rig->consumer, &err));
    (void)signal(SIGPIPE, handler);
    assert_int_equal(err.cause, EPIPE);
}

static void an_output_that_cannot_be_opened_is_an_error(void **state)
{
    struct rig *rig = *state;
    struct error err;
    assert_null(
        consumer_open(&rig->schema, &rig->memory, &rig->options, &rig->host, rig->directory, &err));
    assert_int_equal(err.cause, EISDIR);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(default_layout),
        RIG_TEST(trace_pads_by_type_unless_quiet),
        RIG_TEST(trace_tells_text_from_bytes),
        RIG_TEST(trace_of_stacks_and_symbols),
        RIG_TEST(tracemem_shows_as_much_as_asked),
        RIG_TEST(print_names_members),
        RIG_TEST(flow_indent_gives_one_arrow_to_a_firing),
        RIG_TEST(system_prints_in_order_and_gets_raw_bytes),
        RIG_TEST(system_restores_signals),
        RIG_TEST(freopen_redirects_until_given_nothing),
        RIG_TEST(setopt_changes_only_dynamic_options),
        RIG_TEST(a_full_disk_is_an_error),
        RIG_TEST(a_closed_pipe_is_an_error),
        RIG_TEST(an_output_that_cannot_be_opened_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
