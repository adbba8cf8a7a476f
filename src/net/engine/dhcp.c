/* DHCP (RFC 2131) and DHCPv6 (RFC 8415) for a link with one guest, which need no record of leases.
 */
#include "net/engine/gateway.h"

#include "base/reader.h"
#include "net/engine/bytes.h"

#define LEASE_S 86400

enum dhcp_layout {
    BOOT_REQUEST = 1,
    BOOT_REPLY = 2,
    TRANSACTION = 4,
    FLAGS = 10,
    CLIENT_ADDRESS = 12,
    YOUR_ADDRESS = 16,
    CLIENT_MAC = 28,
    COOKIE = 236,
    OPTIONS = 240,
    SHORTEST_MESSAGE = 300,
    MAGIC_COOKIE = 0x63825363,
};

enum dhcp_message {
    DISCOVER = 1,
    OFFER = 2,
    ACK = 5,
    NAK = 6,
    INFORM = 8
};

enum dhcp_option {
    PAD = 0,
    SUBNET_MASK = 1,
    ROUTERS = 3,
    DNS_SERVERS = 6,
    HOST_NAME = 12,
    DOMAIN_NAME = 15,
    INTERFACE_MTU = 26,
    REQUESTED_ADDRESS = 50,
    LEASE_TIME = 51,
    MESSAGE_TYPE = 53,
    SERVER_ID = 54,
    CLIENT_ID = 61,
    CLASSLESS_ROUTES = 121,
    END = 255,
};

enum dhcp6_message {
    SOLICIT = 1,
    ADVERTISE = 2,
    CONFIRM = 4,
    REPLY = 7,
    RELEASE = 8,
    DECLINE = 9,
    INFORMATION_REQUEST = 11,
};

enum dhcp6_option {
    CLIENT_DUID = 1,
    SERVER_DUID = 2,
    ASSOCIATION = 3,
    ASSOCIATED_ADDRESS = 5,
    PREFERENCE = 7,
    STATUS = 13,
    RAPID_COMMIT = 14,
    DNS_SERVERS6 = 23,
    SEARCH_LIST = 24,
};

enum {
    HEADER6_SIZE = 4,
    ASSOCIATION_SIZE = 12,
    LONGEST_DUID = 130,
    NOT_ON_LINK = 4
};

static struct reader message_of(const struct datagram *datagram)
{
    return (struct reader){ datagram->ip + datagram->payload, datagram->size - datagram->payload };
}

/* The value of an option; its `at` is NULL if there is none. */
static struct reader find_option(struct reader message, enum dhcp_option wanted)
{
    read_bytes(&message, OPTIONS);
    for (uint64_t code; (code = read_le(&message, 1)) != END && !message.truncated;) {
        size_t size = code == PAD ? 0 : read_le(&message, 1);
        const uint8_t *value = read_bytes(&message, size);
        if (value && code == wanted)
            return (struct reader){ value, size };
    }
    return (struct reader){ 0 };
}

static struct reader find_option6(struct reader options, size_t skipped, enum dhcp6_option wanted)
{
    read_bytes(&options, skipped);
    for (const uint8_t *header; (header = read_bytes(&options, 4));) {
        const uint8_t *value = read_bytes(&options, get16(header + 2));
        if (value && get16(header) == wanted)
            return (struct reader){ value, get16(header + 2) };
    }
    return (struct reader){ 0 };
}

uint8_t dhcp_type(const struct datagram *datagram)
{
    const struct unstir_flow *flow = &datagram->key.flow;
    if (flow->protocol != PROTOCOL_UDP || datagram->is_fragment)
        return 0;
    struct reader message = message_of(datagram);
    if (!message.at)
        return 0;
    if (flow->family == FAMILY_IPV6)
        return flow->dst_port == DHCP6_SERVER_PORT && message.left >= HEADER6_SIZE ? *message.at
                                                                                   : 0;
    if (flow->dst_port != DHCP_SERVER_PORT || message.left < OPTIONS ||
        *message.at != BOOT_REQUEST || get32(message.at + COOKIE) != MAGIC_COOKIE)
        return 0;
    struct reader type = find_option(message, MESSAGE_TYPE);
    return (uint8_t)read_le(&type, 1);
}

static uint8_t *put_option(uint8_t *at, enum dhcp_option code, const void *value, size_t size)
{
    return put_bytes(put16(at, (size_t)code << 8 | size), value, size);
}

static uint8_t *put_servers(uint8_t *at, const struct port_config *port, unsigned family)
{
    VEC_EACH (server, &port->dns)
        if (server->family == family)
            at = put_bytes(at, &server->address, address_size(family));
    return at;
}

static uint8_t *put_parameters(uint8_t *at, const struct question *question)
{
    const struct port_config *port = question->port;
    const uint8_t *gateway = port->gateway[0].address.bytes;
    at = put32(put16(at, SUBNET_MASK << 8 | 4),
               (uint32_t)(UINT64_MAX << (32 - port->address[0].length)));
    at = put_option(at, ROUTERS, gateway, 4);
    at = put16(put16(at, INTERFACE_MTU << 8 | 2), question->mtu);
    uint8_t value[4 * MOST_DNS_SERVERS] = { 32 };
    /* A gateway outside the subnet needs a route on the link before it can be the default. */
    if (!prefix_contains(&port->address[0], FAMILY_IPV4, gateway)) {
        const uint8_t *end = put_bytes(put_bytes(value + 1, gateway, 4) + 5, gateway, 4);
        at = put_option(at, CLASSLESS_ROUTES, value, (size_t)(end - value));
    }
    size_t size = (size_t)(put_servers(value, port, FAMILY_IPV4) - value);
    if (size)
        at = put_option(at, DNS_SERVERS, value, size);
    if (port->hostname)
        at = put_option(at, HOST_NAME, port->hostname, strlen(port->hostname));
    if (port->domain)
        at = put_option(at, DOMAIN_NAME, port->domain, strlen(port->domain));
    return at;
}

static uint8_t answer_type(const struct port_config *port, struct reader message, unsigned asked)
{
    if (asked == DISCOVER)
        return OFFER;
    struct reader requested = find_option(message, REQUESTED_ADDRESS);
    const uint8_t *wanted = requested.left == 4 ? requested.at : message.at + CLIENT_ADDRESS;
    return asked == INFORM || get32(wanted) == get32(port->address[0].address.bytes) ? ACK : NAK;
}

size_t answer_dhcp(const struct question *question, uint8_t *frame)
{
    static const uint8_t everyone[4] = { 255, 255, 255, 255 };
    const struct port_config *port = question->port;
    const struct datagram *asked = &question->packet->datagram;
    struct reader message = message_of(asked), client = find_option(message, CLIENT_ID);
    uint8_t asked_type = dhcp_type(asked), type = answer_type(port, message, asked_type);
    bool has_address = type != NAK && get32(message.at + CLIENT_ADDRESS);

    uint8_t *at = reply_begin(frame, port, PROTOCOL_UDP, &port->gateway[0],
                              has_address ? message.at + CLIENT_ADDRESS : everyone);
    uint8_t *reply = put32(put16(put16(at, DHCP_SERVER_PORT), DHCP_CLIENT_PORT), 0);
    memset(reply, 0, SHORTEST_MESSAGE);
    put32(reply, BOOT_REPLY << 24 | 1 << 16 | MAC_SIZE << 8);
    memcpy(reply + TRANSACTION, message.at + TRANSACTION, 4);
    memcpy(reply + FLAGS, message.at + FLAGS, has_address ? 6 : 2);
    memcpy(reply + CLIENT_MAC, message.at + CLIENT_MAC, 16);
    at = put_option(put32(reply + COOKIE, MAGIC_COOKIE), MESSAGE_TYPE, &type, 1);
    at = put_option(at, SERVER_ID, &port->gateway[0].address, 4);
    if (client.at)
        at = put_option(at, CLIENT_ID, client.at, client.left);
    if (type != NAK && asked_type != INFORM) {
        memcpy(reply + YOUR_ADDRESS, &port->address[0].address, 4);
        at = put32(put16(at, LEASE_TIME << 8 | 4), LEASE_S);
    }
    if (type != NAK)
        at = put_parameters(at, question);
    *at++ = END;
    return reply_end(frame, MAX(at, reply + SHORTEST_MESSAGE));
}

/* Heads the value that has been written from at + 4 to `end`, and gives `end`. */
static uint8_t *close_option6(uint8_t *at, enum dhcp6_option code, uint8_t *end)
{
    put16(put16(at, code), (size_t)(end - at - 4));
    return end;
}

static uint8_t *put_association(uint8_t *at, const struct port_config *port, const uint8_t *id)
{
    uint8_t *address = put32(put32(put_bytes(at + 4, id, 4), LEASE_S / 2), LEASE_S * 4 / 5);
    uint8_t *end = put_bytes(address + 4, &port->address[1].address, 16);
    end = close_option6(address, ASSOCIATED_ADDRESS, put32(put32(end, LEASE_S), LEASE_S));
    return close_option6(at, ASSOCIATION, end);
}

static uint8_t *put_parameters6(uint8_t *at, const struct port_config *port)
{
    uint8_t *end = put_servers(at + 4, port, FAMILY_IPV6);
    if (end > at + 4)
        at = close_option6(at, DNS_SERVERS6, end);
    if (!port->domain)
        return at;
    end = at + 4;
    for (const char *label = port->domain; *label; label += *label == '.') {
        size_t length = strcspn(label, ".");
        *end = (uint8_t)length;
        end = put_bytes(end + 1, label, length);
        label += length;
    }
    *end++ = 0;
    return close_option6(at, SEARCH_LIST, end);
}

size_t answer_dhcp6(const struct question *question, uint8_t *frame)
{
    enum {
        MAC_DUID = 0x00030001,
        HIGHEST_PREFERENCE = 255
    };
    const struct port_config *port = question->port;
    const struct datagram *asked = &question->packet->datagram;
    struct reader message = message_of(asked);
    struct reader client = find_option6(message, HEADER6_SIZE, CLIENT_DUID);
    struct reader server = find_option6(message, HEADER6_SIZE, SERVER_DUID);
    struct reader association = find_option6(message, HEADER6_SIZE, ASSOCIATION);
    uint8_t type = *message.at, duid[4 + MAC_SIZE];
    put_bytes(put32(duid, MAC_DUID), &port->gateway_mac, MAC_SIZE);
    if ((!client.at && type != INFORMATION_REQUEST) || client.left > LONGEST_DUID ||
        (server.at && (server.left != sizeof(duid) || memcmp(server.at, duid, sizeof(duid)) != 0)))
        return 0;
    bool is_rapid = type == SOLICIT && find_option6(message, HEADER6_SIZE, RAPID_COMMIT).at;

    struct prefix source = link_local_address(&port->gateway_mac);
    uint8_t *at = reply_begin(frame, port, PROTOCOL_UDP, &source, asked->key.flow.src);
    uint8_t *reply = put32(put16(put16(at, DHCP6_SERVER_PORT), DHCP6_CLIENT_PORT), 0);
    at = put_bytes(reply, message.at, HEADER6_SIZE);
    *reply = type == SOLICIT && !is_rapid ? ADVERTISE : REPLY;
    at = close_option6(at, SERVER_DUID, put_bytes(at + 4, duid, sizeof(duid)));
    if (client.at)
        at = close_option6(at, CLIENT_DUID, put_bytes(at + 4, client.at, client.left));
    if (is_rapid)
        at = close_option6(at, RAPID_COMMIT, at + 4);
    if (*reply == ADVERTISE) {
        at[4] = HIGHEST_PREFERENCE;
        at = close_option6(at, PREFERENCE, at + 5);
    }
    if (type == CONFIRM || type == RELEASE || type == DECLINE) {
        struct reader held = find_option6(association, ASSOCIATION_SIZE, ASSOCIATED_ADDRESS);
        bool is_wrong = type == CONFIRM && held.left >= 16 &&
                        memcmp(held.at, port->address[1].address.bytes, 16) != 0;
        return reply_end(frame,
                         close_option6(at, STATUS, put16(at + 4, is_wrong ? NOT_ON_LINK : 0)));
    }
    if (type != INFORMATION_REQUEST && association.left >= ASSOCIATION_SIZE)
        at = put_association(at, port, association.at);
    return reply_end(frame, put_parameters6(at, port));
}
