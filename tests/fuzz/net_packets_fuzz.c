/*
 * Takes bytes as a series of good packets with changes to them. Whatever the engine sends on must
 * fit, and must be allowed by the firewall when read as its receiver would read it.
 */
#include <assert.h>
#include <string.h>

#include "../unit/net/rig.h"
#include "base/reader.h"
#include "net/engine/bytes.h"
#include "target.h"

#define UNDERLAY_MTU 1400
#define CLOSED_PORT 23

/* State lets answers by, so the port is closed at both ends. */
static const char config[] =
    BASE_CONFIG "max-flows = 4\nsnat = 198.51.100.1 ports 5000-5001\nfloating = 2001:db8:e::2\n"
                "hostname = a\ndomain = example.com\ndns = 192.0.2.53\ndns = 2001:db8::53\n"
                "rule = in 1 deny proto tcp any (src-port 23 dst-port 23)\nrule = in 2 allow\n"
                "rule = out 1 deny proto tcp any (src-port 23 dst-port 23)\n" SECOND_PORT
                "max-flows = 4\nrule = in 1 allow\n";

static void check_sent(const struct sent *sent)
{
    size_t length;
    const uint8_t *frame = sent_frame(sent, &length), *packet = frame + ETHERNET_SIZE;
    if (sent->slot == UNDERLAY)
        assert(sent->frame.length <= ETHERNET_SIZE + UNDERLAY_MTU);
    if (get16(frame + 12) == ETHERTYPE_ARP4)
        return;
    bool is_ipv4 = get16(frame + 12) == ETHERTYPE_IP4,
         is_later = is_ipv4 && (get16(packet + 6) & IPV4_OFFSET_MASK);
    size_t at = is_ipv4 ? (packet[0] & 15U) * 4 : IPV6_SIZE;
    uint8_t protocol = packet[is_ipv4 ? 9 : 6];
    while (!is_ipv4 && !is_later &&
           (protocol == 0 || protocol == 43 || protocol == 44 || protocol == 60)) {
        size_t size = protocol == 44 ? 8 : 8 + packet[at + 1] * 8U;
        is_later = protocol == 44 && get16(packet + at + 2) >> 3;
        protocol = packet[at];
        at += size;
    }
    if (protocol == PROTOCOL_TCP && !is_later) {
        assert(ETHERNET_SIZE + at + TCP_SIZE <= length);
        assert(get16(packet + at) != CLOSED_PORT && get16(packet + at + 2) != CLOSED_PORT);
    }
}

static struct spec take_spec(struct reader *input, const struct frame *last)
{
    static const uint8_t discover[320] = { 1, 1, 6, [236] = 99, 130, 83, 99, 53, 1, 1, 61, 2 };
    static const uint8_t solicit[320] = { 1, [5] = 1, 0, 2, [11] = 3, 0, 12 };
    static const char *const pairs[][2] = {
        { GUEST, PEER },        { GUEST, OUTSIDER },          { GUEST, "192.0.2.13" },
        { GUEST, "192.0.2.1" }, { "198.51.100.1", OUTSIDER }, { GUEST6, PEER6 },
        { GUEST6, OUTSIDER6 },  { GUEST6, "ff02::1:2" },      { "2001:db8:e::2", OUTSIDER6 },
    };
    const char *const *ends = pairs[read_le(input, 1) % COUNT_OF(pairs)];
    bool is_ipv4 = ip(ends[0]).family == FAMILY_IPV4;
    uint8_t detail = (uint8_t)read_le(input, 1);
    struct spec spec = icmp(ends[0], ends[1], detail, 5000);
    switch (read_le(input, 1) % 5) {
    case 0:
        spec = tcp(ends[0], 5000, ends[1], CLOSED_PORT - 1, detail);
        spec.mss = detail & TCP_SYN ? 1460 : 0;
        break;
    case 1:
        spec = udp(ends[0], 5000, ends[1], detail);
        break;
    case 2:
        spec = udp(ends[0], 68, ends[1], is_ipv4 ? DHCP_SERVER_PORT : DHCP6_SERVER_PORT);
        spec.data = is_ipv4 ? discover : solicit;
        spec.size = sizeof(discover);
        return spec;
    case 3:
        spec.data = last->bytes + ETHERNET_SIZE;
        spec.size = (uint32_t)read_le(input, 1);
        return spec;
    default:
        break;
    }
    spec.size = (uint32_t)read_le(input, 2) % 3000;
    spec.may_fragment = spec.size % 2;
    return spec;
}

static void change_bytes(struct reader *input, struct frame *frame)
{
    for (uint64_t count = read_le(input, 1) % 16; count; count--) {
        size_t at = read_le(input, 2) % 400 % frame->length;
        frame->bytes[at] = (uint8_t)read_le(input, 1);
    }
}

static void feed_one(struct rig *rig, struct reader *input)
{
    enum {
        INBOUND = 1,
        FRAGMENT = 2,
        MEND = 4,
        SHORTEN = 8,
        OFFLOAD = 16,
        WAIT = 32,
        OUTER = 64,
        ROUTER_ERROR = 128
    };
    static struct frame frame, last;
    uint64_t choices = read_le(input, 1);
    struct spec spec = take_spec(input, &last);
    if (choices & INBOUND)
        spec = reversed(spec);
    if (!rig->engine->ports[0]->flows.count)
        memset(last.bytes, 0, 512); /* so that no input depends on an earlier one */
    frame_build(&frame, &spec);
    if ((choices & FRAGMENT) && spec.size > 64)
        frame_fragment(&frame, (uint32_t)read_le(input, 1) % 5 * 8, 32, true);
    change_bytes(input, &frame);
    uint8_t *packet = frame.bytes + ETHERNET_SIZE;
    if ((choices & MEND) && packet[0] >> 4 == 4) {
        put16(packet + 10, 0);
        put16(packet + 10, (uint16_t)~sum_bytes(packet, (packet[0] & 15U) * 4));
    }
    memcpy(last.bytes, frame.bytes, 512);
    if (choices & INBOUND)
        frame_tunnel(&frame, VNI, GUEST_MAC);
    if (choices & OUTER)
        change_bytes(input, &frame);
    if (choices & SHORTEN)
        frame.length = read_le(input, 2) % frame.length;
    struct offload offload = { 0 };
    if (choices & OFFLOAD) {
        uint64_t bits = read_le(input, 5);
        offload = (struct offload){ (uint16_t)bits, bits >> 16 & 1, bits >> 24 & 0xff,
                                    bits >> 32 & 0xff };
    }
    if (choices & WAIT)
        engine_expire(rig->engine, rig->now_ns += SECONDS(read_le(input, 1)));

    rig_feed(rig, choices & INBOUND ? UNDERLAY : 0, &frame, &offload);
    for (size_t i = 0; i < MIN(rig->sent_count, MOST_SENT); i++)
        check_sent(&rig->sent[i]);
    if ((choices & ROUTER_ERROR) && rig->sent_count) {
        struct frame *quoted = &rig->sent->frame;
        put32(put32(quoted->bytes + ETHERNET_SIZE - ICMP_SIZE, ICMP6_TOO_BIG << 24),
              IPV6_LEAST_MTU);
        change_bytes(input, quoted);
        size_t size = read_le(input, 1);
        AUTO_FREE uint8_t *message = must_calloc(MAX(size, 1), 1);
        memcpy(message, quoted->bytes + ETHERNET_SIZE - ICMP_SIZE, size);
        engine_path_too_big(rig->engine, message, size, rig->now_ns);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct rig *rig = rig_open(config, UNDERLAY_MTU, NULL);
    for (struct reader input = { data, size }; input.left && !input.truncated;)
        feed_one(rig, &input);
    rig_close(rig);
    return 0;
}
