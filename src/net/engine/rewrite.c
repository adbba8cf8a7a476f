/* Changes to a parsed packet that keep its checksums right. */
#include "net/engine/packet.h"

#include "net/engine/bytes.h"

#define IPV4_CHECKSUM 10

uint8_t *tunnel_wrap(uint8_t *frame, size_t length, const struct shared_host *host,
                     const struct rewrite *rewrite)
{
    enum {
        HOP_LIMIT = 64
    };
    size_t datagram = UDP_SIZE + GENEVE_SIZE + length;
    uint8_t *start = frame - OVERHEAD;
    const struct shared_peer *peer = &host->peers[rewrite->target];
    uint8_t *at = put_bytes(start, &peer->next_hop, MAC_SIZE);
    at = put16(put_bytes(at, &host->underlay_mac, MAC_SIZE), ETHERTYPE_IP6);
    at = put16(put32(at, outer_first_word(rewrite->entropy)), datagram);
    at = put16(at, PROTOCOL_UDP << 8 | HOP_LIMIT);
    at = put_bytes(put_bytes(at, &host->address, 16), &peer->address, 16);
    at = put16(put16(at, outer_source_port(rewrite->entropy)), GENEVE_PORT);
    at = put16(put16(at, datagram), 0);
    put32(put32(at, GENEVE_ETHERNET), rewrite->vni << 8);
    return start;
}

static bool is_ipv4(const struct datagram *datagram)
{
    return datagram->key.flow.family == FAMILY_IPV4;
}

static bool has_pseudo_header(const struct datagram *datagram)
{
    return datagram->key.flow.protocol != PROTOCOL_ICMP;
}

static uint8_t *source_field(const struct datagram *datagram)
{
    return datagram->ip + (is_ipv4(datagram) ? 12 : 8);
}

/* NULL if the protocol is not one of ours, or the field is not among the bytes at hand. */
static uint8_t *checksum_field(const struct datagram *datagram)
{
    const struct unstir_flow *flow = &datagram->key.flow;
    uint32_t at = datagram->transport;
    if (flow_has_ports(flow))
        at += flow->protocol == PROTOCOL_TCP ? 16 : 6;
    else if (flow_is_icmp(flow))
        at += 2;
    else
        return NULL;
    return datagram->fragment_offset || at + 2 > datagram->size ? NULL : datagram->ip + at;
}

uint16_t transport_sum(const struct datagram *datagram)
{
    const struct unstir_flow *flow = &datagram->key.flow;
    uint32_t size = datagram->size - datagram->transport;
    uint64_t sum = sum_bytes(datagram->ip + datagram->transport, size);
    if (has_pseudo_header(datagram))
        sum += sum_bytes(source_field(datagram), 2 * address_size(flow->family)) + flow->protocol +
               size;
    return sum_fold(sum);
}

void datagram_seal_header(const struct datagram *datagram)
{
    uint8_t *ip = datagram->ip;
    if (is_ipv4(datagram)) {
        put16(ip + 2, datagram->size);
        put16(ip + IPV4_CHECKSUM, 0);
        put16(ip + IPV4_CHECKSUM, (uint16_t)~sum_bytes(ip, datagram->transport));
    } else {
        put16(ip + 4, datagram->size - IPV6_SIZE);
    }
}

/* In UDP, 0 means that there is no checksum. */
static void avoid_zero(const struct datagram *datagram, uint8_t *field)
{
    if (datagram->key.flow.protocol == PROTOCOL_UDP && !get16(field))
        put16(field, 0xffff);
}

void datagram_seal(const struct datagram *datagram)
{
    datagram_seal_header(datagram);
    uint8_t *field = checksum_field(datagram);
    if (field) {
        put16(field, 0);
        put16(field, (uint16_t)~transport_sum(datagram));
        avoid_zero(datagram, field);
    }
}

static void adjust_transport(const struct datagram *datagram, uint16_t before, uint16_t after)
{
    uint8_t *field = checksum_field(datagram);
    if (field && (datagram->key.flow.protocol != PROTOCOL_UDP || get16(field))) {
        checksum_adjust(field, before, after);
        avoid_zero(datagram, field);
    }
}

/* Outbound, the source is replaced; inbound, the destination. */
static void translate(struct datagram *datagram, unsigned direction, const struct rewrite *rewrite)
{
    const struct unstir_flow *flow = &datagram->key.flow;
    bool is_source = direction == UNSTIR_OUT;
    size_t size = address_size(flow->family);
    uint8_t *address = source_field(datagram) + (is_source ? 0 : size);
    uint16_t before = sum_bytes(address, size), after = sum_bytes(rewrite->address.bytes, size);
    memcpy(address, &rewrite->address, size);
    if (is_ipv4(datagram))
        checksum_adjust(datagram->ip + IPV4_CHECKSUM, before, after);
    if (has_pseudo_header(datagram))
        adjust_transport(datagram, before, after);

    struct rewrite done = *rewrite;
    uint16_t port = is_source ? flow->src_port : flow->dst_port;
    if (datagram->fragment_offset || !(flow_has_ports(flow) || flow_is_echo(flow))) {
        done.port = port;
    } else if (port != rewrite->port) {
        size_t field = !flow_has_ports(flow) ? 4 : is_source ? 0 : 2;
        put16(datagram->ip + datagram->transport + field, rewrite->port);
        adjust_transport(datagram, port, rewrite->port);
    }
    flow_translate(&datagram->key, direction, &done);
}

void packet_translate(struct packet *packet, unsigned direction, const struct rewrite *rewrite)
{
    struct datagram *quote = &packet->quote;
    const struct unstir_flow *flow = &packet->datagram.key.flow;
    /* A guest that routes may complain of a packet that was not addressed to it. */
    if (packet->has_quote &&
        (direction == UNSTIR_IN || !memcmp(quote->key.flow.dst, flow->src, sizeof(flow->src)))) {
        uint16_t before = sum_bytes(quote->ip, quote->size);
        translate(quote, !direction, rewrite);
        adjust_transport(&packet->datagram, before, sum_bytes(quote->ip, quote->size));
    }
    translate(&packet->datagram, direction, rewrite);
}
