/* Packets that are too big. tests/e2e/test_net_mtu.py sweeps the sizes with real kernels. */
#include "checks.h"

#include "net/engine/bytes.h"

#define LIMIT (1500 - OVERHEAD)

static struct frame frame;

/* Joins what was sent, each piece of which must fit, and compares it with the frame's own data. */
static void assert_pieces(const struct rig *rig, size_t header, bool are_segments)
{
    const uint8_t *data = frame.bytes + ETHERNET_SIZE + header;
    size_t offset = 0;
    for (const struct sent *sent = rig->sent; sent < rig->sent + rig->sent_count; sent++) {
        const uint8_t *piece = sent_ip(sent);
        size_t size = sent->frame.length - OVERHEAD - ETHERNET_SIZE;
        bool is_last = sent + 1 == rig->sent + rig->sent_count;
        assert_true(size <= LIMIT && is_intact(sent));
        assert_memory_equal(piece + header, data + offset, size - header);
        if (are_segments) {
            assert_int_equal(get32(piece + header - TCP_SIZE + 4), 1000 + offset);
            assert_int_equal(piece[header - TCP_SIZE + 13] & TCP_FIN, is_last);
        } else {
            assert_int_equal(get16(piece + 6), offset / 8 | (is_last ? 0 : IPV4_MORE_FRAGMENTS));
        }
        offset += size - header;
    }
    assert_int_equal(offset, frame.length - ETHERNET_SIZE - header);
}

static size_t send_sized(struct rig *rig, struct spec spec, uint32_t size, uint16_t segment_size)
{
    spec = sized(spec, size);
    frame_build(&frame, &spec);
    return rig_feed(rig, 0, &frame, &(struct offload){ .segment_size = segment_size });
}

TEST(tcp_is_cut_to_fit)
{
    RIG_ON(1500, "");
    const struct spec four = tcp(GUEST, 1, PEER, 2, TCP_ACK | TCP_FIN),
                      six = tcp(GUEST6, 1, PEER6, 2, TCP_ACK | TCP_FIN);
    assert_int_equal(send_sized(rig, four, LIMIT, 0), 1);
    assert_int_equal(send_sized(rig, four, LIMIT + 1, 0), 2);
    assert_pieces(rig, IPV4_SIZE + TCP_SIZE, true);
    assert_int_equal(send_sized(rig, six, 60000, 1440), 44);
    assert_pieces(rig, IPV6_SIZE + TCP_SIZE, true);
    assert_int_equal(counted(rig, UNSTIR_OUT, COUNT_CUT), 2);
}

TEST(damaged_segment_is_not_given_a_good_checksum)
{
    RIG_ON(1500, "");
    send_sized(rig, tcp(GUEST, 1, PEER, 2, TCP_ACK), 1500, 0);
    frame.bytes[1000]++;
    assert_sent(rig_feed(rig, 0, &frame, NULL), 0, "icmp 192.0.2.1 > 192.0.2.11");
}

TEST(ipv4_is_fragmented_if_it_allows_that)
{
    RIG_ON(1500, "");
    struct spec spec = udp(GUEST, 1, PEER, 2);
    spec.may_fragment = true;
    assert_int_equal(send_sized(rig, spec, 1500, 0), 2);
    assert_pieces(rig, IPV4_SIZE, false);
}

TEST(errors_are_limited_in_rate_and_counted)
{
    RIG_ON(1500, "");
    for (int i = 0; i < 200; i++)
        send_sized(rig, udp(GUEST6, 1, PEER6, 2), 1500, 0);
    assert_int_equal(counted(rig, UNSTIR_OUT, COUNT_ICMP_SENT), 50);
    assert_int_equal(counted(rig, UNSTIR_OUT, COUNT_ICMP_WITHHELD), 150);
    assert_int_equal(rig_drops(rig, UNSTIR_REASON_TOO_BIG), 200);
    rig->now_ns += NS_PER_MS;
    assert_sent(rig_feed(rig, 0, &frame, NULL), 0, "icmp6 2001:db8::1 > 2001:db8::11");
    assert_int_equal(get32(sent_ip(rig->sent) + IPV6_SIZE + 4), LIMIT);
    assert_int_equal(rig->sent->frame.length, ETHERNET_SIZE + IPV6_LEAST_MTU);
}

TEST(packet_too_big_for_the_guest_is_reported_through_nat)
{
    RIG("ephemeral = 198.51.100.2\nrule = in 1 allow\n");
    assert_sent(rig_in(rig, sized(udp(OUTSIDER, 1, "198.51.100.2", 2), 1501)), UNDERLAY,
                "icmp 198.51.100.2 > 203.0.113.9");
    const uint8_t *error = sent_ip(rig->sent) + IPV4_SIZE;
    assert_int_equal(get32(error + 4), 1500);
    assert_memory_equal(error + ICMP_SIZE + 16, ip("198.51.100.2").address.bytes, 4);
}

static unsigned mss_after(struct rig *rig, struct spec spec, uint16_t mss, unsigned direction)
{
    spec.mss = mss;
    assert_passed(direction == UNSTIR_OUT ? rig_out(rig, spec) : rig_in(rig, reversed(spec)));
    assert_true(is_intact(rig->sent));
    return get16(rig->sent->frame.bytes + rig->sent->frame.length - 2);
}

TEST(mss_is_only_ever_lowered)
{
    RIG_ON(1500, "");
    const struct spec four = tcp(GUEST, 1, PEER, 2, TCP_SYN);
    assert_int_equal(mss_after(rig, four, 1460, UNSTIR_OUT), 1390);
    assert_int_equal(mss_after(rig, four, 8960, UNSTIR_IN), 1390);
    assert_int_equal(mss_after(rig, four, 536, UNSTIR_OUT), 536);
    assert_int_equal(mss_after(rig, tcp(GUEST6, 1, PEER6, 2, TCP_SYN), 1440, UNSTIR_OUT), 1370);
    rig_configure(rig, BASE_CONFIG "clamp-mss = off\n");
    assert_int_equal(mss_after(rig, four, 1460, UNSTIR_OUT), 1460);
}

TEST(oversize_drop_cuts_only_large_sends)
{
    RIG_ON(1500, "oversize = drop\n");
    const struct spec spec = tcp(GUEST, 1, PEER, 2, TCP_ACK | TCP_FIN);
    assert_dropped(send_sized(rig, spec, 1500, 0), TOO_BIG);
    assert_dropped(send_sized(rig, udp(GUEST, 1, PEER, 2), 1500, 0), TOO_BIG);
    assert_int_equal(send_sized(rig, spec, 40 + 2 * 1460, 1460), 3);
    assert_pieces(rig, IPV4_SIZE + TCP_SIZE, true);
}

/* What a router would say of the packet that was last sent, with one byte of the quote changed. */
static bool is_believed(struct rig *rig, uint32_t mtu, size_t offset, uint8_t change)
{
    uint8_t message[IPV6_LEAST_MTU - IPV6_SIZE] = { ICMP6_TOO_BIG };
    put_bytes(put32(message + 4, mtu), rig->sent->frame.bytes + ETHERNET_SIZE,
              sizeof(message) - ICMP_SIZE);
    message[ICMP_SIZE + offset] ^= change;
    return engine_path_too_big(rig->engine, message, sizeof(message), rig->now_ns);
}

TEST(router_is_believed_only_if_it_quotes_our_packet)
{
    enum {
        FLOW_LABEL = 3,
        SOURCE = 23,
        DESTINATION = 39,
        SOURCE_PORT = 41,
        INNER_PORT = OVERHEAD + IPV4_SIZE
    };
    RIG("");
    const struct spec spec = tcp(GUEST, 1, PEER, 2, TCP_ACK | TCP_FIN);
    send_sized(rig, spec, 1500, 0);
    const size_t forged[] = { FLOW_LABEL, SOURCE, DESTINATION, SOURCE_PORT, INNER_PORT };
    for (size_t i = 0; i < COUNT_OF(forged); i++)
        assert_false(is_believed(rig, 1500, forged[i], 0x10));
    assert_false(is_believed(rig, IPV6_LEAST_MTU - 1, 0, 0));
    assert_false(is_believed(rig, 1570, 0, 0));
    assert_int_equal(send_sized(rig, spec, 1500, 0), 1);

    assert_true(is_believed(rig, 1500, 0, 0));
    assert_int_equal(send_sized(rig, spec, 1500, 0), 2);
    assert_pieces(rig, IPV4_SIZE + TCP_SIZE, true);
    assert_int_equal(send_sized(rig, tcp(GUEST, 1, OUTSIDER, 2, TCP_ACK), 1500, 0), 1);
    engine_expire(rig->engine, rig->now_ns += SECONDS(601));
    assert_int_equal(send_sized(rig, spec, 1500, 0), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tcp_is_cut_to_fit),
        cmocka_unit_test(damaged_segment_is_not_given_a_good_checksum),
        cmocka_unit_test(ipv4_is_fragmented_if_it_allows_that),
        cmocka_unit_test(errors_are_limited_in_rate_and_counted),
        cmocka_unit_test(packet_too_big_for_the_guest_is_reported_through_nat),
        cmocka_unit_test(mss_is_only_ever_lowered),
        cmocka_unit_test(oversize_drop_cuts_only_large_sends),
        cmocka_unit_test(router_is_believed_only_if_it_quotes_our_packet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
