/* The UFT: epochs, TCP states, expiry and eviction. */
#include "checks.h"

#define OPEN "rule = in 1 allow\n"

static const struct flow_table *flows_of(const struct rig *rig, int slot)
{
    return &rig->engine->ports[slot]->flows;
}

static const char *state_after(struct rig *rig, unsigned direction, uint8_t flags)
{
    struct spec spec = tcp(GUEST, 1, PEER, 2, flags);
    assert_passed(direction == UNSTIR_OUT ? rig_out(rig, spec) : rig_in(rig, reversed(spec)));
    struct spec out = tcp(GUEST, 1, PEER, 2, 0);
    union flow_key key = { .flow = { .src_port = 1, .dst_port = 2, PROTOCOL_TCP, FAMILY_IPV4 } };
    copy_address(key.flow.src, &out.src.address);
    copy_address(key.flow.dst, &out.dst.address);
    const struct flow_table *flows = flows_of(rig, 0);
    return tcp_state_names[flows->entries[flow_find(flows, UNSTIR_OUT, &key)].tcp_state];
}

TEST(only_a_change_to_its_rules_makes_a_port_miss)
{
    RIG(SECOND_PORT);
    const struct spec spec = udp(GUEST, 1, PEER, 2);
    rig_out(rig, spec);
    rig_out(rig, spec);
    assert_int_equal(counted(rig, UNSTIR_OUT, COUNT_HITS), 1);
    rig_configure(rig, BASE_CONFIG SECOND_PORT OPEN);
    rig_out(rig, spec);
    assert_int_equal(counted(rig, UNSTIR_OUT, COUNT_HITS), 2);
    rig_configure(rig, BASE_CONFIG "rule = out 1 deny\n" SECOND_PORT);
    assert_dropped(rig_out(rig, spec), FIREWALL);
}

TEST(tcp_state_follows_both_ends_of_a_connection)
{
    RIG(OPEN);
    assert_string_equal(state_after(rig, UNSTIR_OUT, TCP_SYN), "syn-sent");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_SYN | TCP_ACK), "established");
    assert_string_equal(state_after(rig, UNSTIR_OUT, TCP_FIN | TCP_ACK), "fin-wait");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_FIN | TCP_ACK), "time-wait");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_SYN), "listen");
    assert_string_equal(state_after(rig, UNSTIR_OUT, TCP_SYN | TCP_ACK), "syn-received");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_ACK), "established");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_FIN | TCP_ACK), "close-wait");
    assert_string_equal(state_after(rig, UNSTIR_OUT, TCP_FIN | TCP_ACK), "last-ack");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_ACK), "closed");
    assert_string_equal(state_after(rig, UNSTIR_OUT, TCP_SYN), "syn-sent");
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_RST), "closed");
}

TEST(each_kind_of_flow_has_its_idle_limit)
{
    const struct {
        struct spec spec;
        unsigned seconds;
    } cases[] = {
        { udp(GUEST, 1, PEER, 2), 60 },
        { tcp(GUEST, 1, PEER, 2, TCP_SYN), 5 },
        { tcp(GUEST, 1, PEER, 2, TCP_ACK), 8000 },
        { tcp(GUEST, 1, PEER, 2, TCP_FIN | TCP_ACK), 120 },
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        RIG("");
        rig_out(rig, cases[i].spec);
        engine_expire(rig->engine, rig->now_ns += SECONDS(cases[i].seconds));
        assert_int_equal(flows_of(rig, 0)->count, 1);
        rig->now_ns++;
        assert_dropped(rig_in(rig, reversed(cases[i].spec)), FIREWALL);
        engine_expire(rig->engine, rig->now_ns + SECONDS(11));
        assert_int_equal(flows_of(rig, 0)->count, 0);
        assert_int_equal(flows_of(rig, 0)->expired, 1);
    }
}

TEST(hits_in_one_direction_keep_both_alive)
{
    RIG("");
    for (int i = 0; i < 5; i++) {
        rig_out(rig, udp(GUEST, 1, PEER, 2));
        engine_expire(rig->engine, rig->now_ns += SECONDS(50));
    }
    assert_passed(rig_in(rig, udp(PEER, 2, GUEST, 1)));
}

TEST(flood_evicts_neither_a_connection_nor_another_ports_flows)
{
    RIG("max-flows = 100\n" SECOND_PORT "max-flows = 100\n");
    static struct frame frame;
    struct spec neighbours = udp("192.0.2.13", 1, PEER, 2);
    neighbours.src_mac = SECOND_MAC;
    frame_build(&frame, &neighbours);
    assert_passed(rig_feed(rig, 1, &frame, NULL));
    state_after(rig, UNSTIR_OUT, TCP_SYN);
    state_after(rig, UNSTIR_IN, TCP_SYN | TCP_ACK);
    for (unsigned port = 1; port <= 20000; port++, rig->now_ns += 1000)
        assert_passed(rig_out(rig, udp(GUEST, port, PEER, 9)));
    assert_int_equal(flows_of(rig, 0)->count, 100);
    assert_int_equal(flows_of(rig, 0)->evicted, 20001 - 100);
    assert_string_equal(state_after(rig, UNSTIR_IN, TCP_ACK), "established");
    neighbours = reversed(neighbours);
    frame_build(&frame, &neighbours);
    frame_tunnel(&frame, VNI, SECOND_MAC);
    assert_passed(rig_feed(rig, UNDERLAY, &frame, NULL));
}

TEST(flood_from_outside_evicts_only_itself)
{
    RIG("max-flows = 10\nrule = in 1 allow dst-port 80\n");
    rig_out(rig, udp(GUEST, 1, PEER, 2));
    for (unsigned port = 1; port <= 1000; port++)
        assert_passed(rig_in(rig, tcp(PEER, port, GUEST, 80, TCP_SYN)));
    assert_passed(rig_in(rig, udp(PEER, 2, GUEST, 1)));
}

TEST(table_of_busy_connections_refuses_new_ones_until_they_idle)
{
    RIG("max-flows = 4\n");
    for (unsigned port = 1; port <= 4; port++) {
        rig_out(rig, tcp(GUEST, port, PEER, 2, TCP_SYN));
        rig_in(rig, tcp(PEER, 2, GUEST, port, TCP_SYN | TCP_ACK));
    }
    assert_dropped(rig_out(rig, tcp(GUEST, 5, PEER, 2, TCP_SYN)), FLOW_TABLE_FULL);
    rig->now_ns += SECONDS(60);
    assert_passed(rig_out(rig, tcp(GUEST, 5, PEER, 2, TCP_SYN)));
}

TEST(change_that_fails_leaves_all_as_it_was)
{
    RIG("");
    static const char text[] = BASE_CONFIG
        "rule = out 1 deny\n" SECOND_PORT
        "[port d]\nnetwork = lab\nveth = missing\nmac = 02:00:00:00:00:14\nipv4 = 192.0.2.14/24\n";
    struct error err;
    assert_false(engine_configure(
        rig->engine, config_parse("test", text, strlen(text), (struct warner){ 0 }), &err));
    assert_contains(err.text, "port d");
    assert_null(rig->tables[1]);
    assert_passed(rig_out(rig, udp(GUEST, 1, PEER, 2)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_change_to_its_rules_makes_a_port_miss),
        cmocka_unit_test(tcp_state_follows_both_ends_of_a_connection),
        cmocka_unit_test(each_kind_of_flow_has_its_idle_limit),
        cmocka_unit_test(hits_in_one_direction_keep_both_alive),
        cmocka_unit_test(flood_evicts_neither_a_connection_nor_another_ports_flows),
        cmocka_unit_test(flood_from_outside_evicts_only_itself),
        cmocka_unit_test(table_of_busy_connections_refuses_new_ones_until_they_idle),
        cmocka_unit_test(change_that_fails_leaves_all_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
