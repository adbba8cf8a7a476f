/* Malformed packets, options, extension headers and fragments, against a firewall. */
#include "checks.h"

#include "net/engine/bytes.h"

#define ONLY_WEB "rule = in 1 allow proto tcp dst-port 80\n"
#define PADDED(next) next "\0\1\4\0\0\0\0"

static struct frame frame;

static size_t come_in(struct rig *rig)
{
    frame_tunnel(&frame, VNI, GUEST_MAC);
    return rig_feed(rig, UNDERLAY, &frame, NULL);
}

static struct spec with_extras(struct spec spec, uint8_t first, const char *extras, uint8_t size)
{
    spec.first_header = first;
    spec.extras = extras;
    spec.extras_size = size;
    return spec;
}

TEST(every_truncation_is_dropped)
{
    RIG("");
    const struct spec specs[] = { udp(GUEST, 1, PEER, 2), tcp(GUEST6, 1, PEER6, 2, TCP_ACK) };
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        frame_build(&frame, &specs[i]);
        assert_passed(rig_feed(rig, 0, &frame, NULL));
        while (frame.length--)
            assert_dropped(rig_feed(rig, 0, &frame, NULL), TRUNCATED);
        struct spec answer = reversed(specs[i]);
        frame_build(&frame, &answer);
        assert_passed(come_in(rig));
        while (frame.length--)
            assert_dropped(rig_feed(rig, UNDERLAY, &frame, NULL), TRUNCATED);
    }
}

static size_t damaged(struct rig *rig, size_t offset, uint8_t value)
{
    const struct spec spec = tcp(PEER, 1, GUEST, 80, TCP_ACK);
    frame_build(&frame, &spec);
    frame_tunnel(&frame, VNI, GUEST_MAC);
    frame.bytes[offset] = value;
    return rig_feed(rig, UNDERLAY, &frame, NULL);
}

TEST(damaged_headers_are_dropped_with_their_reason)
{
    enum {
        GENEVE = OVERHEAD - GENEVE_SIZE,
        IP = OVERHEAD + ETHERNET_SIZE
    };
    RIG(ONLY_WEB);
    assert_passed(damaged(rig, 0, 0));
    assert_dropped(damaged(rig, GENEVE, 0x40), BAD_GENEVE);
    assert_dropped(damaged(rig, GENEVE + 1, 0x40), BAD_GENEVE);
    assert_dropped(damaged(rig, GENEVE + 2, 0x08), BAD_GENEVE);
    assert_dropped(damaged(rig, GENEVE, 0x3f), TRUNCATED);
    assert_dropped(damaged(rig, IP - 2, 0x81), NOT_FOR_GUEST);
    assert_dropped(damaged(rig, IP, 0x44), BAD_HEADER);
    assert_dropped(damaged(rig, IP, 0x65), BAD_HEADER);
    assert_dropped(damaged(rig, IP + 8, 1), BAD_CHECKSUM);
    assert_dropped(damaged(rig, IP + IPV4_SIZE + 12, 0x40), BAD_HEADER);
    assert_dropped(damaged(rig, IP + IPV4_SIZE + 12, 0x60), TRUNCATED);
}

TEST(geneve_options_are_skipped)
{
    RIG(ONLY_WEB);
    assert_passed(damaged(rig, 0, 0));
    memmove(frame.bytes + OVERHEAD + 8, frame.bytes + OVERHEAD, frame.length - OVERHEAD);
    memcpy(frame.bytes + OVERHEAD, "\x01\x29\0\1abcd", 8);
    frame.length += 8;
    frame.bytes[OVERHEAD - GENEVE_SIZE] = 2;
    put16(frame.bytes + ETHERNET_SIZE + 4, frame.length - ETHERNET_SIZE - IPV6_SIZE);
    put16(frame.bytes + ETHERNET_SIZE + IPV6_SIZE + 4, frame.length - ETHERNET_SIZE - IPV6_SIZE);
    assert_sent(rig_feed(rig, UNDERLAY, &frame, NULL), 0, "tcp 192.0.2.12:1 > 192.0.2.11:80");
}

TEST(ip_options_do_not_hide_the_ports)
{
    RIG(ONLY_WEB);
    const struct spec web = tcp(PEER, 1, GUEST, 80, TCP_SYN),
                      ssh = tcp(PEER, 1, GUEST, 22, TCP_SYN);
    assert_passed(rig_in(rig, with_extras(web, 0, "\1\1\1\0", 4)));
    /* Where a careless parser would look, these spell ports 1 and 80. */
    assert_dropped(rig_in(rig, with_extras(ssh, 0, "\0\1\0\x50", 4)), FIREWALL);
    assert_dropped(rig_in(rig, with_extras(web, 0, "\x83\7\4\1\2\3\4\0", 8)), SOURCE_ROUTE);
    assert_dropped(rig_in(rig, with_extras(web, 0, "\7\x09\4\0", 4)), BAD_HEADER);
}

TEST(extension_headers_do_not_hide_the_ports)
{
    RIG(ONLY_WEB);
    const struct spec web = tcp(PEER6, 1, GUEST6, 80, TCP_SYN),
                      ssh = tcp(PEER6, 1, GUEST6, 22, TCP_SYN);
    static const char two[] = PADDED("\x3c") PADDED("\6");
    assert_passed(rig_in(rig, with_extras(web, 0, two, 16)));
    assert_dropped(rig_in(rig, with_extras(ssh, 0, two, 16)), FIREWALL);
    assert_dropped(rig_in(rig, with_extras(web, 43, PADDED("\6"), 8)), SOURCE_ROUTE);
    assert_dropped(rig_in(rig, with_extras(web, 60, PADDED("\0") PADDED("\6"), 16)), BAD_HEADER);
    assert_dropped(rig_in(rig, with_extras(web, 60, "\6\xff\0\0\0\0\0\0", 8)), TRUNCATED);
    char many[80] = "";
    for (size_t at = 0; at < sizeof(many); at += 8)
        many[at] = 60;
    assert_dropped(rig_in(rig, with_extras(web, 60, many, sizeof(many))), TOO_MANY_HEADERS);
}

static size_t fragment_in(struct rig *rig, struct spec spec, uint32_t offset, uint32_t size)
{
    spec.size = 200;
    frame_build(&frame, &spec);
    frame_fragment(&frame, offset, size, !offset);
    return come_in(rig);
}

TEST(fragments_go_only_where_their_first_went)
{
    const struct spec webs[] = { tcp(PEER, 1, GUEST, 80, TCP_ACK),
                                 tcp(PEER6, 1, GUEST6, 80, TCP_ACK) };
    for (size_t i = 0; i < COUNT_OF(webs); i++) {
        RIG(ONLY_WEB);
        struct spec web = webs[i], ssh = web;
        ssh.dst_port = 22;
        assert_dropped(fragment_in(rig, ssh, 0, 64), FIREWALL);
        assert_dropped(fragment_in(rig, ssh, 64, 64), ORPHAN_FRAGMENT);
        assert_dropped(fragment_in(rig, web, 0, 8), BAD_FRAGMENT);
        assert_passed(fragment_in(rig, web, 0, 64));
        assert_dropped(fragment_in(rig, web, 8, 64), BAD_FRAGMENT);
        assert_passed(fragment_in(rig, web, 64, 64));
        rig_configure(rig, BASE_CONFIG);
        assert_dropped(fragment_in(rig, web, 128, 64), ORPHAN_FRAGMENT);
    }
}

TEST(fragments_are_translated_alike)
{
    RIG("ephemeral = 198.51.100.2\n" ONLY_WEB);
    for (uint32_t offset = 0; offset <= 64; offset += 64) {
        assert_passed(fragment_in(rig, tcp(OUTSIDER, 1, "198.51.100.2", 80, TCP_ACK), offset, 64));
        assert_true(is_intact(rig->sent));
        assert_memory_equal(sent_flow(rig->sent).dst, ip(GUEST).address.bytes, 4);
    }
}

TEST(checksum_offload_cannot_rewrite_a_header_after_the_rules)
{
    RIG("");
    const struct spec spec = udp(GUEST6, 1, PEER6, 2);
    frame_build(&frame, &spec);
    const struct offload at_source = { .needs_checksum = true,
                                       .checksum_start = ETHERNET_SIZE + 20 };
    const struct offload outside = { .needs_checksum = true, .checksum_start = 2000 };
    assert_dropped(rig_feed(rig, 0, &frame, &at_source), SPOOFED);
    assert_dropped(rig_feed(rig, 0, &frame, &outside), BAD_OFFLOAD);
    assert_dropped(rig_feed(rig, 0, &frame, &(struct offload){ .segment_size = 8 }), BAD_OFFLOAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_truncation_is_dropped),
        cmocka_unit_test(damaged_headers_are_dropped_with_their_reason),
        cmocka_unit_test(geneve_options_are_skipped),
        cmocka_unit_test(ip_options_do_not_hide_the_ports),
        cmocka_unit_test(extension_headers_do_not_hide_the_ports),
        cmocka_unit_test(fragments_go_only_where_their_first_went),
        cmocka_unit_test(fragments_are_translated_alike),
        cmocka_unit_test(checksum_offload_cannot_rewrite_a_header_after_the_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
