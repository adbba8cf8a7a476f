/* The firewall, router, NAT and overlay layers. */
#include "checks.h"

#include "net/engine/bytes.h"

#define SNAT "snat = 198.51.100.1 ports 5000-5001\nsnat = 2001:db8:e::1 ports 5000-5001\n"

static void assert_tunnel(const struct rig *rig, const char *host, uint32_t vni, uint8_t mac)
{
    const uint8_t *outer = rig->sent->frame.bytes + ETHERNET_SIZE,
                  *geneve = outer + IPV6_SIZE + UDP_SIZE;
    assert_int_equal(rig->sent->slot, UNDERLAY);
    assert_string_equal(address_text(FAMILY_IPV6, outer + 8).text, "fd00::a");
    assert_string_equal(address_text(FAMILY_IPV6, outer + 24).text, host);
    assert_int_equal(get16(outer + IPV6_SIZE + 2), 6081);
    assert_int_equal(get32(geneve), 0x6558);
    assert_int_equal(get32(geneve + 4), vni << 8);
    assert_int_equal(geneve[GENEVE_SIZE + 5], mac);
}

TEST(only_answers_come_in_by_default)
{
    RIG("");
    const struct spec asks[] = { udp(GUEST, 1, PEER, 2), udp(GUEST6, 1, PEER6, 2),
                                 tcp(GUEST, 1, PEER, 2, TCP_ACK) };
    for (size_t i = 0; i < COUNT_OF(asks); i++) {
        assert_dropped(rig_in(rig, reversed(asks[i])), FIREWALL);
        assert_passed(rig_out(rig, asks[i]));
        assert_passed(rig_in(rig, reversed(asks[i])));
    }
    assert_dropped(rig_in(rig, udp(PEER, 3, GUEST, 1)), FIREWALL);
    assert_passed(rig_out(rig, icmp(GUEST, PEER, ICMP_ECHO_QUESTION, 7)));
    assert_passed(rig_in(rig, icmp(PEER, GUEST, ICMP_ECHO_ANSWER, 7)));
    assert_dropped(rig_in(rig, icmp(PEER, GUEST, ICMP_ECHO_ANSWER, 8)), FIREWALL);
    assert_dropped(rig_in(rig, icmp(PEER, GUEST, ICMP_ECHO_QUESTION, 7)), FIREWALL);
}

TEST(lowest_priority_wins_and_is_counted)
{
    RIG("rule = in 20 allow proto udp\nrule = in 10 deny dst-port 53\n");
    assert_dropped(rig_in(rig, udp(PEER, 1, GUEST, 53)), FIREWALL);
    assert_dropped(rig_in(rig, udp(PEER, 2, GUEST, 53)), FIREWALL);
    assert_passed(rig_in(rig, udp(PEER, 1, GUEST, 54)));
    const struct rule *rules = rig->engine->ports[0]->rules->lists[FIREWALL][UNSTIR_IN].rules.items;
    assert_int_equal(rules[0].hits, 2);
    assert_int_equal(rules[1].hits, 1);
    assert_int_equal(rules[2].hits, 0);
}

TEST(each_predicate_tells_two_packets_apart)
{
    const struct spec usual = udp(PEER, 10, GUEST, 20),
                      echo = icmp(PEER, GUEST, ICMP_ECHO_QUESTION, 1);
    const struct {
        const char *text;
        struct spec holds, fails;
    } cases[] = {
        { "peer 192.0.2.12", usual, udp("192.0.2.14", 10, GUEST, 20) },
        { "src 2001:db8::/64", udp(PEER6, 10, GUEST6, 20), usual },
        { "dst 0.0.0.0/0", usual, udp(PEER6, 10, GUEST6, 20) },
        { "vni 700", udp("10.7.1.1", 10, GUEST, 20), usual },
        { "ethertype ipv6", udp(PEER6, 10, GUEST6, 20), usual },
        { "proto tcp,icmp", echo, usual },
        { "src-port 5-10", usual, udp(PEER, 11, GUEST, 20) },
        { "dst-port 1,20-30", usual, udp(PEER, 10, GUEST, 19) },
        { "dst-port 0-65535", usual, echo },
        { "icmp-type 8 icmp-code 0", echo, icmp(PEER, GUEST, 13, 1) },
        { "not proto udp", echo, usual },
        { "any (proto tcp all (src-port 10 dst-port 20))", usual, udp(PEER, 10, GUEST, 21) },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_ARENA struct arena arena = { 0 };
        RIG("");
        rig_configure(rig,
                      arena_printf(&arena, BASE_CONFIG "rule = in 1 allow %s\n", cases[i].text));
        if (!rig_in(rig, cases[i].holds) || rig_in(rig, cases[i].fails))
            fail_test("%s", cases[i].text);
    }
}

TEST(stateless_rule_opens_no_way_back)
{
    RIG("rule = out 1 allow-stateless\n");
    assert_passed(rig_out(rig, udp(GUEST, 1, PEER, 2)));
    assert_dropped(rig_in(rig, udp(PEER, 2, GUEST, 1)), FIREWALL);
}

TEST(state_is_checked_again_after_a_change)
{
    RIG("rule = in 1 allow dst-port 22,80\n");
    const struct spec ssh = tcp(PEER, 9, GUEST, 22, TCP_ACK),
                      web = tcp(PEER, 9, GUEST, 80, TCP_ACK);
    const struct spec own = udp(GUEST, 1, PEER, 2);
    assert_passed(rig_in(rig, ssh));
    assert_passed(rig_in(rig, web));
    assert_passed(rig_out(rig, own));
    rig_configure(rig, BASE_CONFIG "rule = in 1 allow dst-port 80\n");
    assert_passed(rig_in(rig, reversed(own)));
    assert_passed(rig_in(rig, web));
    /* The guest's own next packet must not let the refused peer back in. */
    rig_out(rig, reversed(ssh));
    assert_dropped(rig_in(rig, ssh), FIREWALL);
    rig_configure(rig, BASE_CONFIG "rule = in 1 allow dst-port 22\n");
    assert_passed(rig_in(rig, ssh));
}

TEST(longest_prefix_routes)
{
    RIG("route = 10.0.0.0/8 drop\nroute = 10.7.0.0/16 subnet\nroute = 10.7.7.0/24 via " PEER "\n");
    assert_dropped(rig_out(rig, udp(GUEST, 1, "10.1.1.1", 2)), NO_ROUTE);
    assert_passed(rig_out(rig, udp(GUEST, 1, "10.7.1.1", 2)));
    assert_tunnel(rig, "fd00::c", 700, 0x77);
    assert_sent(rig_out(rig, udp(GUEST, 1, "10.7.7.7", 2)), UNDERLAY,
                "udp 192.0.2.11:1 > 10.7.7.7:2");
    assert_tunnel(rig, "fd00::b", 100, 0x12);
    assert_passed(rig_out(rig, udp(GUEST6, 1, OUTSIDER6, 2)));
    assert_tunnel(rig, "fd00::99", 99, 0x99);
    assert_dropped(rig_out(rig, udp(GUEST, 1, "192.0.2.200", 2)), NO_MAPPING);
}

TEST(floating_comes_before_ephemeral_before_source_nat)
{
    RIG(SNAT "ephemeral = 198.51.100.2\nfloating = 198.51.100.3\nrule = in 1 allow\n");
    assert_sent(rig_out(rig, udp(GUEST, 1, OUTSIDER, 2)), UNDERLAY,
                "udp 198.51.100.3:1 > 203.0.113.9:2");
    assert_sent(rig_out(rig, udp(GUEST, 1, PEER, 2)), UNDERLAY, "udp 192.0.2.11:1 > 192.0.2.12:2");
    /* An answer leaves from the address that was asked. */
    assert_sent(rig_in(rig, tcp(OUTSIDER, 7, "198.51.100.2", 80, TCP_SYN)), 0,
                "tcp 203.0.113.9:7 > 192.0.2.11:80");
    assert_sent(rig_out(rig, tcp(GUEST, 80, OUTSIDER, 7, TCP_SYN | TCP_ACK)), UNDERLAY,
                "tcp 198.51.100.2:80 > 203.0.113.9:7");
    rig_configure(rig, BASE_CONFIG SNAT "ephemeral = 198.51.100.2\n");
    assert_sent(rig_out(rig, udp(GUEST, 1, OUTSIDER, 2)), UNDERLAY,
                "udp 198.51.100.2:1 > 203.0.113.9:2");
    rig_configure(rig, BASE_CONFIG SNAT);
    assert_sent(rig_out(rig, udp(GUEST, 1, OUTSIDER, 2)), UNDERLAY,
                "udp 198.51.100.1:5001 > 203.0.113.9:2");
}

TEST(source_nat_shares_out_its_ports)
{
    RIG(SNAT);
    assert_sent(rig_out(rig, udp(GUEST6, 10, OUTSIDER6, 2)), UNDERLAY,
                "udp [2001:db8:e::1]:5000 > [2001:db8:ffff::9]:2");
    assert_sent(rig_out(rig, udp(GUEST6, 12, OUTSIDER6, 2)), UNDERLAY,
                "udp [2001:db8:e::1]:5001 > [2001:db8:ffff::9]:2");
    assert_dropped(rig_out(rig, udp(GUEST6, 14, OUTSIDER6, 2)), NAT_EXHAUSTED);
    assert_sent(rig_in(rig, udp(OUTSIDER6, 2, "2001:db8:e::1", 5001)), 0,
                "udp [2001:db8:ffff::9]:2 > [2001:db8::11]:12");
    assert_int_equal(rig_in(rig, udp(OUTSIDER6, 3, "2001:db8:e::1", 5001)), 0);
    rig->now_ns += SECONDS(61);
    assert_passed(rig_out(rig, udp(GUEST6, 14, OUTSIDER6, 2)));

    assert_sent(rig_out(rig, icmp(GUEST, OUTSIDER, ICMP_ECHO_QUESTION, 8)), UNDERLAY,
                "icmp 198.51.100.1 > 203.0.113.9");
    assert_int_equal(sent_flow(rig->sent).src_port, 5000);
    assert_sent(rig_in(rig, icmp(OUTSIDER, "198.51.100.1", ICMP_ECHO_ANSWER, 5000)), 0,
                "icmp 203.0.113.9 > 192.0.2.11");
    assert_int_equal(sent_flow(rig->sent).dst_port, 8);
    assert_dropped(rig_out(rig, (struct spec){ ip(GUEST), ip(OUTSIDER), 47 }), NAT_UNSUPPORTED);
}

TEST(nat_rewrites_the_packet_that_an_error_quotes)
{
    RIG(SNAT);
    const struct spec asks[] = { udp(GUEST, 10, OUTSIDER, 2),
                                 tcp(GUEST6, 10, OUTSIDER6, 2, TCP_SYN) };
    const struct spec errors[] = { icmp("203.0.113.1", "198.51.100.1", ICMP_UNREACHABLE, 0),
                                   icmp("2001:db8:ffff::1", "2001:db8:e::1", 1, 0) };
    for (size_t i = 0; i < COUNT_OF(asks); i++) {
        static struct frame asked;
        frame_build(&asked, &asks[i]);
        assert_passed(rig_feed(rig, 0, &asked, NULL));
        struct spec error = errors[i];
        error.data = sent_ip(rig->sent);
        error.size = (uint32_t)asked.length - ETHERNET_SIZE;
        assert_passed(rig_in(rig, error));
        assert_true(is_intact(rig->sent));
        assert_memory_equal(sent_flow(rig->sent).dst, asks[i].src.address.bytes, 16);
        assert_memory_equal(sent_ip(rig->sent) + (i ? IPV6_SIZE : IPV4_SIZE) + ICMP_SIZE,
                            asked.bytes + ETHERNET_SIZE, error.size);
    }
}

TEST(error_about_an_unknown_flow_stays_out)
{
    RIG("");
    static struct frame never_sent;
    const struct spec ask = udp(GUEST, 10, PEER, 2);
    frame_build(&never_sent, &ask);
    struct spec error = icmp(PEER, GUEST, ICMP_UNREACHABLE, 0);
    error.data = never_sent.bytes + ETHERNET_SIZE;
    assert_dropped(rig_in(rig, error), FIREWALL);
    assert_passed(rig_out(rig, ask));
    assert_passed(rig_in(rig, error));
}

TEST(error_has_the_vni_of_its_sender_and_not_of_its_quote)
{
#define OWN_NETWORK "rule = in 1 allow vni 100\nrule = out 1 deny not vni 100\n"
    RIG(OWN_NETWORK);
    static struct frame quoted;
    const struct spec ask = udp(GUEST, 10, PEER, 2);
    frame_build(&quoted, &ask);
    struct spec error = icmp(OUTSIDER, GUEST, ICMP_UNREACHABLE, 0);
    error.data = quoted.bytes + ETHERNET_SIZE;
    error.size = (uint32_t)quoted.length - ETHERNET_SIZE;
    assert_dropped(rig_in(rig, error), FIREWALL);
    /* State is checked again by the flow's own peer. */
    assert_passed(rig_out(rig, ask));
    rig_configure(rig, BASE_CONFIG OWN_NETWORK "mtu = 1400\n");
    assert_passed(rig_in(rig, error));
}

TEST(neighbours_are_looped_back_through_both_ports)
{
    RIG(SECOND_PORT "rule = in 1 allow dst-port 80\n");
    assert_sent(rig_out(rig, udp(GUEST, 1, "192.0.2.13", 80)), 1,
                "udp 192.0.2.11:1 > 192.0.2.13:80");
    assert_memory_equal(rig->sent->frame.bytes, SECOND_MAC GATEWAY_MAC, 2 * MAC_SIZE);
    assert_dropped(rig_out(rig, udp(GUEST, 1, "192.0.2.13", 81)), FIREWALL);
}

TEST(another_network_does_not_reach_the_port)
{
    RIG("rule = in 1 allow\n");
    static struct frame frame;
    const struct spec spec = udp(PEER, 1, GUEST, 2);
    assert_passed(rig_in(rig, spec));
    frame_build(&frame, &spec);
    frame_tunnel(&frame, VNI + 1, GUEST_MAC);
    assert_dropped(rig_feed(rig, UNDERLAY, &frame, NULL), NO_PORT);
    assert_dropped(rig_in(rig, udp(PEER, 1, "192.0.2.13", 2)), NOT_FOR_GUEST);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_answers_come_in_by_default),
        cmocka_unit_test(lowest_priority_wins_and_is_counted),
        cmocka_unit_test(each_predicate_tells_two_packets_apart),
        cmocka_unit_test(stateless_rule_opens_no_way_back),
        cmocka_unit_test(state_is_checked_again_after_a_change),
        cmocka_unit_test(longest_prefix_routes),
        cmocka_unit_test(floating_comes_before_ephemeral_before_source_nat),
        cmocka_unit_test(source_nat_shares_out_its_ports),
        cmocka_unit_test(nat_rewrites_the_packet_that_an_error_quotes),
        cmocka_unit_test(error_about_an_unknown_flow_stays_out),
        cmocka_unit_test(error_has_the_vni_of_its_sender_and_not_of_its_quote),
        cmocka_unit_test(neighbours_are_looped_back_through_both_ports),
        cmocka_unit_test(another_network_does_not_reach_the_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
