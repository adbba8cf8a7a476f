/* Finds a packet's headers and its flow, and refuses what could be read in two ways. */
#include "net/engine/packet.h"

#include "base/util.h"
#include "net/engine/bytes.h"

#define MOST_EXTENSION_HEADERS 8
#define QUOTED_TRANSPORT_SIZE 8

enum {
    OPTION_END,
    OPTION_NOP,
    OPTION_LOOSE_ROUTE = 131,
    OPTION_STRICT_ROUTE = 137
};
enum {
    HOP_BY_HOP = 0,
    ROUTING = 43,
    FRAGMENT = 44,
    DESTINATION_OPTIONS = 60
};

/* The size of the IPv4 or TCP option at `at`, or 0 if it runs past the end. */
static size_t option_size(const uint8_t *at, const uint8_t *end)
{
    if (*at == OPTION_NOP)
        return 1;
    return end - at >= 2 && at[1] >= 2 && at[1] <= end - at ? at[1] : 0;
}

static enum unstir_reason check_ipv4_options(const uint8_t *at, const uint8_t *end)
{
    for (size_t size; at < end && *at != OPTION_END; at += size) {
        if (*at == OPTION_LOOSE_ROUTE || *at == OPTION_STRICT_ROUTE)
            return UNSTIR_REASON_SOURCE_ROUTE;
        size = option_size(at, end);
        if (!size)
            return UNSTIR_REASON_BAD_HEADER;
    }
    return UNSTIR_REASON_NONE;
}

uint8_t *tcp_option(const struct datagram *datagram, unsigned kind, size_t *size)
{
    uint8_t *at = datagram->ip + datagram->transport + TCP_SIZE;
    const uint8_t *end = datagram->ip + datagram->payload;
    for (size_t whole; at < end && *at != OPTION_END && (whole = option_size(at, end)); at += whole)
        if (*at == kind) {
            *size = whole - 2;
            return at + 2;
        }
    return NULL;
}

static enum unstir_reason take_size(struct datagram *datagram, uint32_t claimed, bool is_quote)
{
    if (claimed > datagram->size && !is_quote)
        return UNSTIR_REASON_TRUNCATED;
    datagram->size = MIN(claimed, datagram->size);
    return UNSTIR_REASON_NONE;
}

static enum unstir_reason parse_ipv4(struct datagram *datagram, bool is_quote)
{
    const uint8_t *ip = datagram->ip;
    if (datagram->size < IPV4_SIZE)
        return UNSTIR_REASON_TRUNCATED;
    uint32_t header = (ip[0] & 15U) * 4, claimed = get16(ip + 2), fragment = get16(ip + 6);
    if (ip[0] >> 4 != 4 || header < IPV4_SIZE || claimed < header)
        return UNSTIR_REASON_BAD_HEADER;
    if (header > datagram->size || take_size(datagram, claimed, is_quote))
        return UNSTIR_REASON_TRUNCATED;

    struct unstir_flow *flow = &datagram->key.flow;
    flow->family = FAMILY_IPV4;
    flow->protocol = ip[9];
    memcpy(flow->src, ip + 12, 4);
    memcpy(flow->dst, ip + 16, 4);
    datagram->transport = header;
    if (fragment & (IPV4_MORE_FRAGMENTS | IPV4_OFFSET_MASK)) {
        datagram->is_fragment = true;
        datagram->fragment_id = get16(ip + 4);
        datagram->fragment_offset = (fragment & IPV4_OFFSET_MASK) * 8;
        if (datagram->fragment_offset + claimed > UINT16_MAX ||
            ((fragment & IPV4_MORE_FRAGMENTS) && (claimed - header) % 8))
            return UNSTIR_REASON_BAD_FRAGMENT;
    }
    return check_ipv4_options(ip + IPV4_SIZE, ip + header);
}

static bool is_extension_header(unsigned protocol)
{
    return protocol == HOP_BY_HOP || protocol == ROUTING || protocol == FRAGMENT ||
           protocol == DESTINATION_OPTIONS;
}

static enum unstir_reason skip_extension_header(struct datagram *datagram)
{
    const uint8_t *header = datagram->ip + datagram->transport;
    uint8_t kind = datagram->key.flow.protocol;
    uint32_t left = datagram->size - datagram->transport, size = 8;
    if (kind == ROUTING)
        return UNSTIR_REASON_SOURCE_ROUTE;
    /* A later fragment names the header after this one, so that must be the transport's. */
    if (datagram->is_fragment)
        return UNSTIR_REASON_BAD_FRAGMENT;
    if (kind == HOP_BY_HOP && datagram->transport != IPV6_SIZE)
        return UNSTIR_REASON_BAD_HEADER;
    if (left < size)
        return UNSTIR_REASON_TRUNCATED;
    if (kind == FRAGMENT) {
        datagram->is_fragment = true;
        datagram->fragment_offset = get16(header + 2) & ~7U;
        datagram->fragment_id = get32(header + 4);
        if (datagram->fragment_offset + left - size > UINT16_MAX)
            return UNSTIR_REASON_BAD_FRAGMENT;
    } else {
        size += header[1] * 8U;
    }
    datagram->key.flow.protocol = header[0];
    datagram->transport += size;
    return size > left ? UNSTIR_REASON_TRUNCATED : UNSTIR_REASON_NONE;
}

static enum unstir_reason parse_ipv6(struct datagram *datagram, bool is_quote)
{
    const uint8_t *ip = datagram->ip;
    if (datagram->size < IPV6_SIZE)
        return UNSTIR_REASON_TRUNCATED;
    if (ip[0] >> 4 != 6)
        return UNSTIR_REASON_BAD_HEADER;
    enum unstir_reason reason = take_size(datagram, IPV6_SIZE + get16(ip + 4), is_quote);

    struct unstir_flow *flow = &datagram->key.flow;
    flow->family = FAMILY_IPV6;
    flow->protocol = ip[6];
    memcpy(flow->src, ip + 8, 16);
    memcpy(flow->dst, ip + 24, 16);
    datagram->transport = IPV6_SIZE;
    for (unsigned count = 0; !reason && is_extension_header(flow->protocol); count++)
        reason = count < MOST_EXTENSION_HEADERS ? skip_extension_header(datagram)
                                                : UNSTIR_REASON_TOO_MANY_HEADERS;
    return reason;
}

static enum unstir_reason parse_transport(struct datagram *datagram, bool is_quote)
{
    struct unstir_flow *flow = &datagram->key.flow;
    const uint8_t *header = datagram->ip + datagram->transport;
    uint32_t left = datagram->size - datagram->transport, size = QUOTED_TRANSPORT_SIZE;
    datagram->payload = datagram->transport;
    if (datagram->fragment_offset || !(flow_has_ports(flow) || flow_is_icmp(flow)))
        return UNSTIR_REASON_NONE;

    if (flow->protocol == PROTOCOL_TCP && !is_quote) {
        size = left < TCP_SIZE ? TCP_SIZE : (header[12] >> 4) * 4U;
        if (size < TCP_SIZE)
            return UNSTIR_REASON_BAD_HEADER;
    }
    if (left < size)
        return datagram->is_fragment ? UNSTIR_REASON_BAD_FRAGMENT : UNSTIR_REASON_TRUNCATED;
    datagram->payload += size;
    if (flow_has_ports(flow)) {
        flow->src_port = get16(header);
        flow->dst_port = get16(header + 2);
        return UNSTIR_REASON_NONE;
    }
    flow->icmp_type = header[0];
    flow->icmp_code = header[1];
    if (flow_is_echo(flow)) {
        bool asks = header[0] == ICMP_ECHO_QUESTION || header[0] == ICMP6_ECHO_QUESTION;
        *(asks ? &flow->src_port : &flow->dst_port) = get16(header + 4);
    }
    return UNSTIR_REASON_NONE;
}

static enum unstir_reason parse_datagram(struct datagram *datagram, bool is_ipv4, bool is_quote)
{
    enum unstir_reason reason =
        is_ipv4 ? parse_ipv4(datagram, is_quote) : parse_ipv6(datagram, is_quote);
    return reason ? reason : parse_transport(datagram, is_quote);
}

enum unstir_reason quote_parse(struct datagram *quote, uint8_t *ip, size_t size)
{
    *quote = (struct datagram){ .size = (uint32_t)size };
    quote->ip = ip;
    return parse_datagram(quote, size && ip[0] >> 4 == 4, true);
}

static bool is_icmp_error(const struct unstir_flow *flow)
{
    enum {
        TIME_EXCEEDED = 11,
        PARAMETER_PROBLEM = 12,
        LAST_ICMP6_ERROR = 4
    };
    unsigned type = flow->icmp_type;
    if (flow->family == FAMILY_IPV6)
        return type && type <= LAST_ICMP6_ERROR;
    return type == ICMP_UNREACHABLE || type == TIME_EXCEEDED || type == PARAMETER_PROBLEM;
}

static void find_quote(struct packet *packet)
{
    const struct datagram *outer = &packet->datagram;
    const struct unstir_flow *flow = &outer->key.flow, *quoted = &packet->quote.key.flow;
    packet->has_quote =
        !quote_parse(&packet->quote, outer->ip + outer->payload, outer->size - outer->payload) &&
        quoted->family == flow->family && !packet->quote.fragment_offset &&
        !memcmp(quoted->src, flow->dst, sizeof(flow->dst));
}

/* Done first, since a guest may aim the checksum at a header that the rules are about to read. */
static bool finish_checksum(uint8_t *frame, size_t length, const struct offload *offload)
{
    size_t field = (size_t)offload->checksum_start + offload->checksum_offset;
    if (field + 2 > length)
        return false;
    uint16_t sum = sum_bytes(frame + offload->checksum_start, length - offload->checksum_start);
    put16(frame + field, sum == 0xffff ? sum : (uint16_t)~sum);
    return true;
}

enum unstir_reason packet_parse(struct packet *packet, uint8_t *frame, size_t length,
                                const struct offload *offload)
{
    struct unstir_packet *facts = &packet->facts;
    struct datagram *datagram = &packet->datagram;
    packet->frame = frame;
    packet->is_from_underlay = packet->has_quote = false;
    *facts = (struct unstir_packet){ .length = (uint32_t)length,
                                     .header_length = ETHERNET_SIZE,
                                     .segment_size = offload->segment_size };
    *datagram = (struct datagram){ 0 };
    if (length < ETHERNET_SIZE)
        return UNSTIR_REASON_TRUNCATED;
    if (offload->needs_checksum && !offload->segment_size &&
        !finish_checksum(frame, length, offload))
        return UNSTIR_REASON_BAD_OFFLOAD;
    facts->ethertype = get16(frame + 12);
    bool is_ipv4 = facts->ethertype == ETHERTYPE_IP4;
    if (!is_ipv4 && facts->ethertype != ETHERTYPE_IP6)
        return offload->segment_size ? UNSTIR_REASON_BAD_OFFLOAD : UNSTIR_REASON_NONE;

    datagram->ip = frame + ETHERNET_SIZE;
    datagram->size = (uint32_t)length - ETHERNET_SIZE;
    enum unstir_reason reason = parse_datagram(datagram, is_ipv4, false);
    if (reason)
        return reason;
    if (is_ipv4 && !offload->segment_size && sum_bytes(datagram->ip, datagram->transport) != 0xffff)
        return UNSTIR_REASON_BAD_CHECKSUM;

    if (length > SHORTEST_FRAME)
        facts->length = ETHERNET_SIZE + datagram->size;
    facts->header_length = (uint16_t)(ETHERNET_SIZE + datagram->payload);
    facts->is_fragment = datagram->is_fragment;
    const struct unstir_flow *flow = &datagram->key.flow;
    if (flow->protocol == PROTOCOL_TCP && !datagram->fragment_offset) {
        facts->tcp_sequence = get32(datagram->ip + datagram->transport + 4);
        facts->tcp_flags = datagram->ip[datagram->transport + 13];
    } else if (flow->icmp_type && is_icmp_error(flow)) {
        find_quote(packet);
    }
    if (offload->segment_size && (flow->protocol != PROTOCOL_TCP || datagram->is_fragment))
        return UNSTIR_REASON_BAD_OFFLOAD;
    return UNSTIR_REASON_NONE;
}

enum unstir_reason tunnel_parse(struct tunnel *tunnel, const uint8_t *ip, size_t size)
{
    enum {
        CONTROL = 0x80,
        CRITICAL_OPTIONS = 0x40
    };
    if (size < OVERHEAD)
        return UNSTIR_REASON_TRUNCATED;
    const uint8_t *udp = ip + IPV6_SIZE, *geneve = udp + UDP_SIZE;
    if (ip[0] >> 4 != 6 || ip[6] != PROTOCOL_UDP || get16(udp + 2) != GENEVE_PORT ||
        get16(udp + 4) != get16(ip + 4))
        return UNSTIR_REASON_BAD_HEADER;
    if (geneve[0] >> 6 || (geneve[1] & (CONTROL | CRITICAL_OPTIONS)) ||
        get16(geneve + 2) != GENEVE_ETHERNET)
        return UNSTIR_REASON_BAD_GENEVE;
    *tunnel = (struct tunnel){ .source = ip + 8,
                               .destination = ip + 24,
                               .vni = get32(geneve + 4) >> 8,
                               .first_word = get32(ip),
                               .source_port = get16(udp),
                               .inner = IPV6_SIZE + UDP_SIZE + GENEVE_SIZE + geneve[0] * 4U,
                               .size = IPV6_SIZE + get16(ip + 4) };
    bool has_frame = tunnel->inner + ETHERNET_SIZE <= MIN(size, tunnel->size);
    return has_frame ? UNSTIR_REASON_NONE : UNSTIR_REASON_TRUNCATED;
}
