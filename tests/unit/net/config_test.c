/* Mistakes in a configuration, and changes to its text. */
#include "checks.h"

#define FIRST_FREE_LINE 20

static void keep_mistake(void *first, const struct error *mistake)
{
    if (!((struct error *)first)->text[0])
        *(struct error *)first = *mistake;
}

static void assert_mistake(const char *text, unsigned line, const char *cause)
{
    struct error first = { 0 };
    if (config_parse("test", text, strlen(text), (struct warner){ keep_mistake, &first }))
        fail_test("there is no mistake about '%s'", cause);
    assert_contains(first.text, cause);
    assert_int_equal(first.line, line);
}

TEST(each_mistake_names_its_line_and_cause)
{
    static const char *const cases[][2] = {
        { "mtu = 100", "576" },
        { "mtu 1500", "'='" },
        { "oversize = shrink", "fit" },
        { "rulez = in 1 allow", "rule" },
        { "mac = 02:00:00:00:00:14", "already set, on line 15" },
        { "tap = t", "not both" },
        { "rule = sideways 1 allow", "direction" },
        { "rule = in 1 allow dst-port 70000", "65535" },
        { "rule = in 1 allow dst-port 9-1", "9-1" },
        { "rule = in 1 allow any (proto tcp", "')'" },
        { "rule = in 1 allow peer 10.0.0.1/8", "10.0.0.0/8" },
        { "rule = out 1 deny any (not target internet)", "before the router" },
        { "mtu =\u00a01500", "not ASCII" },
        { "route = ::/0 drop", "already a route" },
        { "snat = 198.51.100.1 ports 0-5", "port 0" },
        { "floating = 224.0.0.1", "unicast" },
        { "domain = a..b", "from 1 to 63" },
        { "[port a]", "already a [port a]" },
        { "[network other]", "vni" },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = { 0 };
        assert_mistake(arena_printf(&arena, BASE_CONFIG "%s\n", cases[i][0]), FIRST_FREE_LINE,
                       cases[i][1]);
    }
    assert_mistake(BASE_CONFIG "[network other]\nvni = 100\n", FIRST_FREE_LINE + 1,
                   "network lab already has");
    assert_mistake(BASE_CONFIG "floating = 198.51.100.1\n" SECOND_PORT
                               "snat = 198.51.100.1 ports 1-2\n",
                   FIRST_FREE_LINE + 7, "port a already uses");
    assert_mistake(BASE_CONFIG "[port b]\nipv4 = 192.0.2.0/24\n", FIRST_FREE_LINE + 1, "subnet's");
    assert_mistake("[host]\nunderlay = wire\naddress = fd00::a\n", 1, "version = 1");
    assert_mistake("version = 2\n[anything]\n", 1, "later release");
}

TEST(file_from_windows_is_read)
{
    rig_close(rig_open("\ufeff" BASE_CONFIG "mtu = 1400 # caf\u00e9\r\n\r\n", 9000, NULL));
}

TEST(rule_that_cannot_match_gets_a_warning)
{
    static const char *const cases[][2] = {
        { "dst-port 80 dst-port 443", "commas" },
        { "peer 10.0.0.0/8 peer ::/0", "commas" },
        { "dst-port 80 proto icmp", "TCP and UDP" },
        { "proto tcp icmp-type 8", "only ICMP" },
        { "dst-port 1-80 dst-port 80,443 proto udp,icmp", NULL },
        { "peer 10.1.0.0/16 peer 10.0.0.0/8 not dst-port 1 not dst-port 2", NULL },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = { 0 };
        RIG("");
        rig_configure(rig, arena_printf(&arena, BASE_CONFIG "rule = in 1 deny %s\n", cases[i][0]));
        struct error first = { 0 };
        config_check_rules(engine_config(rig->engine), (struct warner){ keep_mistake, &first });
        assert_int_equal(first.line, cases[i][1] ? FIRST_FREE_LINE : 0);
        if (cases[i][1])
            assert_contains(first.text, cases[i][1]);
    }
}

TEST(version_1_is_still_read)
{
    struct error first = { 0 };
    struct config *config = config_read("tests/fuzz/net_config/version-1.conf",
                                        (struct warner){ keep_mistake, &first });
    assert_string_equal(first.text, "");
    assert_int_equal(config_port(config, "worker")->rules.count, 3);
    config_free(config);
}

/* The text after a command whose words are split at blanks; or else the error. */
static const char *edited(struct arena *arena, const struct config *config, const char *command)
{
    VEC(char *) words = { 0 };
    for (char *rest = arena_strdup(arena, command); rest;) {
        char *word = strsep(&rest, " ");
        VEC_PUSH(arena, &words, word);
    }
    const char *text;
    struct error err;
    return config_edit(arena, config, words.count, words.items, &text, &err)
               ? text
               : arena_strdup(arena, err.text);
}

TEST(edits_change_only_their_own_lines)
{
#define RULES "rule = in 1 deny # why\nrule = in 10 allow proto tcp\n"
    RIG(RULES "rule = in 10 allow proto udp\n" SECOND_PORT);
    AUTO_ARENA struct arena arena = { 0 };
    const struct config *config = engine_config(rig->engine);
    assert_string_equal(edited(&arena, config, "remove rule a in 10 allow proto udp"),
                        BASE_CONFIG RULES SECOND_PORT);
    assert_string_equal(edited(&arena, config, "remove port c"),
                        BASE_CONFIG RULES "rule = in 10 allow proto udp\n");
    assert_contains(edited(&arena, config, "remove rule a in 1"),
                    "internet\nrule = in 10 allow proto tcp");
    assert_contains(edited(&arena, config, "set mtu a 1400"), "udp\nmtu = 1400\n[port c]");
    assert_contains(edited(&arena, config, "remove rule a in 10"), "more than one");
    assert_contains(edited(&arena, config, "set rule a in 1 allow"), "use add or remove");
    assert_contains(edited(&arena, config, "add rule z in 1 allow"), "no port named 'z'");
    assert_contains(edited(&arena, config, "add rule a in\n[host]"), "line break");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_mistake_names_its_line_and_cause),
        cmocka_unit_test(file_from_windows_is_read),
        cmocka_unit_test(rule_that_cannot_match_gets_a_warning),
        cmocka_unit_test(version_1_is_still_read),
        cmocka_unit_test(edits_change_only_their_own_lines),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
