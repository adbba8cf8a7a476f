/* The gateway layer. Real DHCP clients meet it in tests/e2e/test_net_traffic.py. */
#include "checks.h"

#include "net/engine/bytes.h"

TEST(spoofed_sources_are_dropped_even_on_a_known_flow)
{
    RIG("allow = 10.9.0.0/16\n");
    struct spec spec = udp(GUEST, 1, PEER, 2);
    assert_passed(rig_out(rig, spec));
    spec.src_mac = SECOND_MAC;
    assert_dropped(rig_out(rig, spec), SPOOFED);
    assert_dropped(rig_out(rig, udp("192.0.2.13", 1, PEER, 2)), SPOOFED);
    assert_dropped(rig_out(rig, udp("2001:db8::13", 1, PEER6, 2)), SPOOFED);
    assert_passed(rig_out(rig, udp("10.9.1.1", 1, PEER, 2)));
    assert_passed(rig_in(rig, udp(PEER, 2, "10.9.1.1", 1)));
}

static size_t ask_arp(struct rig *rig, const char *sender, const char *target)
{
    static struct frame frame;
    static const char start[] =
        "\xff\xff\xff\xff\xff\xff" GUEST_MAC "\x08\x06\0\1\x08\0\6\4\0\1" GUEST_MAC;
    uint8_t *at =
        put_bytes(put_bytes(frame.bytes, start, sizeof(start) - 1), ip(sender).address.bytes, 4);
    frame.length = (size_t)(put_bytes(at + MAC_SIZE, ip(target).address.bytes, 4) - frame.bytes);
    return rig_feed(rig, 0, &frame, NULL);
}

TEST(arp_is_answered_unless_the_guest_checks_its_own_address)
{
    RIG("");
    assert_passed(ask_arp(rig, GUEST, "192.0.2.1"));
    assert_memory_equal(rig->sent->frame.bytes + 20,
                        "\0\2" GATEWAY_MAC "\xc0\0\2\1" GUEST_MAC "\xc0\0\2\x0b", 22);
    assert_dropped(ask_arp(rig, "0.0.0.0", GUEST), NOT_FOR_GATEWAY);
    assert_dropped(ask_arp(rig, GUEST, GUEST), NOT_FOR_GATEWAY);
}

TEST(echo_is_answered)
{
    RIG("");
    assert_sent(rig_out(rig, icmp(GUEST, "192.0.2.1", ICMP_ECHO_QUESTION, 5)), 0,
                "icmp 192.0.2.1 > 192.0.2.11");
    assert_int_equal(sent_flow(rig->sent).icmp_type, ICMP_ECHO_ANSWER);
    assert_sent(rig_out(rig, icmp(GUEST6, "2001:db8::1", ICMP6_ECHO_QUESTION, 5)), 0,
                "icmp6 2001:db8::1 > 2001:db8::11");
    assert_int_equal(sent_flow(rig->sent).icmp_type, ICMP6_ECHO_ANSWER);
    assert_dropped(rig_out(rig, udp(GUEST, 1, "192.0.2.1", 22)), NOT_FOR_GATEWAY);
}

TEST(neighbour_solicitation_is_answered_unless_it_checks_for_a_duplicate)
{
    RIG("");
    struct prefix target = ip("2001:db8::1");
    struct spec spec = icmp(GUEST6, "ff02::1:ff00:1", 135, 0);
    spec.data = &target.address;
    spec.size = sizeof(target.address);
    assert_sent(rig_out(rig, spec), 0, "icmp6 2001:db8::1 > 2001:db8::11");
    assert_memory_equal(sent_ip(rig->sent) + IPV6_SIZE + 24, "\2\1" GATEWAY_MAC, 8);
    spec.src = ip("::");
    assert_dropped(rig_out(rig, spec), NOT_FOR_GATEWAY);
}

static uint32_t advertised_mtu(struct rig *rig)
{
    struct spec spec = icmp("fe80::11", "ff02::2", 133, 0);
    spec.size = 0;
    assert_sent(rig_out(rig, spec), 0, "icmp6 fe80::75:6eff:fe00:1 > fe80::11");
    const uint8_t *option = sent_ip(rig->sent) + IPV6_SIZE + 24;
    assert_int_equal(*option, 5);
    return get32(option + 4);
}

TEST(router_advertisement_announces_an_mtu_that_fits)
{
    RIG("");
    assert_int_equal(advertised_mtu(rig), 1500);
    rig->shared->underlay_mtu = 1500;
    assert_int_equal(advertised_mtu(rig), 1430);
}

static size_t sent_after(struct rig *rig, uint64_t seconds)
{
    rig->sent_count = 0;
    engine_expire(rig->engine, rig->now_ns += SECONDS(seconds));
    return rig->sent_count;
}

TEST(router_is_advertised_again_in_time_and_when_the_mtu_changes)
{
    RIG("");
    assert_int_equal(sent_after(rig, 0) + sent_after(rig, 599), 0);
    assert_int_equal(sent_after(rig, 1), 1);
    assert_int_equal(sent_flow(rig->sent).icmp_type, 134);
    assert_int_equal(sent_after(rig, 1), 0);
    rig->shared->underlay_mtu = 1500;
    assert_int_equal(sent_after(rig, 0), 1);
}

static uint8_t dhcp_answer(struct rig *rig, const char *requested)
{
    uint8_t message[250] = { 1, 1, 6, [236] = 99, 130, 83, 99, 53, 1, 3, 50, 4, [249] = 255 };
    memcpy(message + 245, ip(requested).address.bytes, 4);
    struct spec spec = udp("0.0.0.0", 68, "255.255.255.255", 67);
    spec.data = message;
    spec.size = sizeof(message);
    assert_sent(rig_out(rig, spec), 0, "udp 192.0.2.1:67 > 255.255.255.255:68");
    return sent_ip(rig->sent)[IPV4_SIZE + UDP_SIZE + 242];
}

TEST(dhcp_grants_only_the_guests_own_address)
{
    RIG("");
    assert_int_equal(dhcp_answer(rig, GUEST), 5);
    assert_int_equal(dhcp_answer(rig, PEER), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spoofed_sources_are_dropped_even_on_a_known_flow),
        cmocka_unit_test(arp_is_answered_unless_the_guest_checks_its_own_address),
        cmocka_unit_test(echo_is_answered),
        cmocka_unit_test(neighbour_solicitation_is_answered_unless_it_checks_for_a_duplicate),
        cmocka_unit_test(router_advertisement_announces_an_mtu_that_fits),
        cmocka_unit_test(router_is_advertised_again_in_time_and_when_the_mtu_changes),
        cmocka_unit_test(dhcp_grants_only_the_guests_own_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
