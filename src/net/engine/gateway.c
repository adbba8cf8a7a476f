/*
 * ARP, neighbour discovery and echo. The gateway answers for every address but the guest's own, so
 * all that a guest sends comes to the router, whatever it believes to be on its link.
 */
#include "net/engine/gateway.h"

#include "net/engine/bytes.h"

#define HOP_LIMIT 255 /* as neighbour discovery demands */

enum {
    ROUTER_ADVERTISEMENT = 134,
    NEIGHBOUR_ADVERTISEMENT = 136
};
enum {
    SOURCE_MAC_OPTION = 1,
    TARGET_MAC_OPTION = 2,
    MTU_OPTION = 5,
    DNS_OPTION = 25
};

static const union address unspecified;

static uint8_t *put_ethernet(uint8_t *frame, const struct port_config *port, unsigned ethertype)
{
    uint8_t *at = put_bytes(frame, &port->mac, MAC_SIZE);
    return put16(put_bytes(at, &port->gateway_mac, MAC_SIZE), ethertype);
}

uint8_t *reply_begin(uint8_t *frame, const struct port_config *port, unsigned protocol,
                     const struct prefix *source, const uint8_t *destination)
{
    uint8_t *at;
    if (source->family == FAMILY_IPV4) {
        at = put32(put32(put_ethernet(frame, port, ETHERTYPE_IP4), 0x45000000), IPV4_DONT_FRAGMENT);
        at = put32(at, (uint32_t)HOP_LIMIT << 24 | protocol << 16);
    } else {
        at = put32(put_ethernet(frame, port, ETHERTYPE_IP6), 0x60000000);
        at = put32(at, protocol << 8 | HOP_LIMIT);
    }
    size_t size = address_size(source->family);
    return put_bytes(put_bytes(at, &source->address, size), destination, size);
}

size_t reply_end(uint8_t *frame, const uint8_t *end)
{
    uint8_t *ip = frame + ETHERNET_SIZE;
    bool is_ipv4 = ip[0] >> 4 == 4;
    struct datagram datagram = { .key.flow = { .family = is_ipv4 ? FAMILY_IPV4 : FAMILY_IPV6,
                                               .protocol = ip[is_ipv4 ? 9 : 6] },
                                 .ip = ip,
                                 .size = (uint32_t)(end - ip),
                                 .transport = is_ipv4 ? IPV4_SIZE : IPV6_SIZE };
    if (datagram.key.flow.protocol == PROTOCOL_UDP)
        put16(ip + datagram.transport + 4, datagram.size - datagram.transport);
    datagram_seal(&datagram);
    return (size_t)(end - frame);
}

static bool is_own_address(const struct port_config *port, unsigned family, const uint8_t *address)
{
    return !memcmp(&port->address[family_index(family)].address, address, address_size(family));
}

size_t answer_arp(const struct question *question, uint8_t *frame)
{
    static const uint8_t request[] = { 0, 1, 8, 0, MAC_SIZE, 4, 0, 1 };
    enum {
        SENDER = 14,
        TARGET = 24,
        ARP_SIZE = 28,
        REPLY = 2
    };
    const struct port_config *port = question->port;
    const uint8_t *arp = question->packet->frame + ETHERNET_SIZE;
    /* An answer to a probe or an announcement would tell the guest that its address is taken. */
    if (question->packet->facts.length < ETHERNET_SIZE + ARP_SIZE ||
        memcmp(arp, request, sizeof(request)) != 0 || !get32(arp + SENDER) ||
        get32(arp + SENDER) == get32(arp + TARGET) ||
        is_own_address(port, FAMILY_IPV4, arp + TARGET))
        return 0;
    uint8_t *at = put16(put_bytes(put_ethernet(frame, port, ETHERTYPE_ARP4), request, 6), REPLY);
    at = put_bytes(put_bytes(at, &port->gateway_mac, MAC_SIZE), arp + TARGET, 4);
    at = put_bytes(put_bytes(at, &port->mac, MAC_SIZE), arp + SENDER, 4);
    return (size_t)(at - frame);
}

static bool is_intact(const struct datagram *datagram)
{
    return !datagram->is_fragment && transport_sum(datagram) == 0xffff;
}

size_t answer_echo(const struct question *question, uint8_t *frame)
{
    const struct datagram *asked = &question->packet->datagram;
    const struct unstir_flow *flow = &asked->key.flow;
    if (!is_intact(asked))
        return 0;
    struct prefix gateway = prefix_of(flow->family, flow->dst);
    uint8_t *icmp = reply_begin(frame, question->port, flow->protocol, &gateway, flow->src);
    uint8_t *end = put_bytes(icmp, asked->ip + asked->transport, asked->size - asked->transport);
    icmp[0] = flow_reverse(&asked->key).flow.icmp_type;
    return reply_end(frame, end);
}

static bool is_solicitation(const struct datagram *asked)
{
    return is_intact(asked) && asked->ip[7] == HOP_LIMIT && !asked->key.flow.icmp_code;
}

static uint8_t *put_mac_option(uint8_t *at, unsigned kind, const struct mac *mac)
{
    return put_bytes(put16(at, kind << 8 | 1), mac, MAC_SIZE);
}

/* The router's lifetime is the longest that can be said, so that it outlasts a stopped engine. */
size_t router_advertisement(const struct question *question, uint8_t *frame)
{
    enum {
        GUESTS_HOP_LIMIT = 64,
        ASK_DHCP = 0xc0,
        LIFETIME_S = 65535
    };
    static const uint8_t all_nodes[16] = { 0xff, 0x02, [15] = 1 };
    const struct port_config *port = question->port;
    const uint8_t *asker =
        question->packet ? question->packet->datagram.key.flow.src : unspecified.bytes;
    struct prefix router = link_local_address(&port->gateway_mac);
    uint8_t *at = reply_begin(frame, port, PROTOCOL_ICMP6, &router,
                              memcmp(asker, unspecified.bytes, 16) ? asker : all_nodes);
    at = put32(at, (uint32_t)ROUTER_ADVERTISEMENT << 24);
    at = put32(put32(put32(at, GUESTS_HOP_LIMIT << 24 | ASK_DHCP << 16 | LIFETIME_S), 0), 0);
    at = put_mac_option(at, SOURCE_MAC_OPTION, &port->gateway_mac);
    at = put32(put32(at, MTU_OPTION << 24 | 1 << 16), MAX(question->mtu, IPV6_LEAST_MTU));
    VEC_EACH (server, &port->dns)
        if (server->family == FAMILY_IPV6)
            at = put_bytes(put32(put32(at, DNS_OPTION << 24 | 3 << 16), UINT32_MAX),
                           &server->address, 16);
    return reply_end(frame, at);
}

size_t answer_router_solicitation(const struct question *question, uint8_t *frame)
{
    return is_solicitation(&question->packet->datagram) ? router_advertisement(question, frame) : 0;
}

size_t answer_neighbour_solicitation(const struct question *question, uint8_t *frame)
{
    enum {
        ROUTER_SOLICITED_OVERRIDE = 0xe0
    };
    const struct port_config *port = question->port;
    const struct datagram *asked = &question->packet->datagram;
    const uint8_t *asker = asked->key.flow.src, *target = asked->ip + asked->payload;
    /* One from the unspecified address is the guest checking that its own is free. */
    if (!is_solicitation(asked) || asked->size - asked->payload < 16 || target[0] == 0xff ||
        !memcmp(asker, unspecified.bytes, 16) || is_own_address(port, FAMILY_IPV6, target))
        return 0;
    struct prefix source = prefix_of(FAMILY_IPV6, target);
    uint8_t *at = reply_begin(frame, port, PROTOCOL_ICMP6, &source, asker);
    at = put32(at, (uint32_t)NEIGHBOUR_ADVERTISEMENT << 24);
    at = put_bytes(put32(at, (uint32_t)ROUTER_SOLICITED_OVERRIDE << 24), target, 16);
    return reply_end(frame, put_mac_option(at, TARGET_MAC_OPTION, &port->gateway_mac));
}
