#include "net/engine/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

struct prefix prefix_of(unsigned family, const uint8_t *address)
{
    struct prefix prefix = { .family = (uint8_t)family,
                             .length = (uint8_t)(8 * address_size(family)) };
    memcpy(prefix.address.bytes, address, address_size(family));
    return prefix;
}

struct prefix prefix_masked(struct prefix prefix, unsigned length)
{
    prefix.length = (uint8_t)length;
    for (unsigned i = length / 8; i < sizeof(prefix.address); i++)
        prefix.address.bytes[i] &= (uint8_t)(i == length / 8 ? 0xff00 >> length % 8 : 0);
    return prefix;
}

bool prefix_contains(const struct prefix *prefix, unsigned family, const uint8_t *address)
{
    size_t whole = prefix->length / 8;
    unsigned rest = prefix->length % 8;
    return family && family == prefix->family && !memcmp(prefix->address.bytes, address, whole) &&
           (!rest || !((prefix->address.bytes[whole] ^ address[whole]) >> (8 - rest)));
}

bool prefix_equal(const struct prefix *a, const struct prefix *b)
{
    return a->length == b->length && prefix_contains(a, b->family, b->address.bytes);
}

struct prefix link_local_address(const struct mac *mac)
{
    const uint8_t *m = mac->bytes;
    const uint8_t address[16] = {
        0xfe, 0x80, [8] = m[0] ^ 2, m[1], m[2], 0xff, 0xfe, m[3], m[4], m[5],
    };
    return prefix_of(FAMILY_IPV6, address);
}

bool flow_has_ports(const struct unstir_flow *flow)
{
    return flow->protocol == PROTOCOL_TCP || flow->protocol == PROTOCOL_UDP;
}

bool flow_is_icmp(const struct unstir_flow *flow)
{
    return flow->protocol == (flow->family == FAMILY_IPV4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6);
}

bool flow_is_echo(const struct unstir_flow *flow)
{
    uint8_t type = flow->icmp_type;
    return flow_is_icmp(flow) &&
           (flow->family == FAMILY_IPV4 ? type == ICMP_ECHO_QUESTION || type == ICMP_ECHO_ANSWER
                                        : type == ICMP6_ECHO_QUESTION || type == ICMP6_ECHO_ANSWER);
}

union flow_key flow_reverse(const union flow_key *key)
{
    union flow_key reverse = *key;
    memcpy(reverse.flow.src, key->flow.dst, sizeof(reverse.flow.src));
    memcpy(reverse.flow.dst, key->flow.src, sizeof(reverse.flow.dst));
    reverse.flow.src_port = key->flow.dst_port;
    reverse.flow.dst_port = key->flow.src_port;
    if (flow_is_echo(&key->flow))
        reverse.flow.icmp_type ^= key->flow.family == FAMILY_IPV4
                                      ? ICMP_ECHO_QUESTION ^ ICMP_ECHO_ANSWER
                                      : ICMP6_ECHO_QUESTION ^ ICMP6_ECHO_ANSWER;
    return reverse;
}

struct text address_text(unsigned family, const uint8_t *address)
{
    struct text result = { "" };
    if (family)
        inet_ntop((int)family, address, result.text, sizeof(result.text));
    return result;
}

struct text prefix_text(const struct prefix *prefix)
{
    struct text result = address_text(prefix->family, prefix->address.bytes);
    if (prefix->family && prefix->length != 8 * address_size(prefix->family))
        (void)sprintf(strchr(result.text, 0), "/%u", prefix->length);
    return result;
}

struct text mac_text(const struct mac *mac)
{
    struct text result;
    const uint8_t *m = mac->bytes;
    (void)sprintf(result.text, "%02x:%02x:%02x:%02x:%02x:%02x", m[0], m[1], m[2], m[3], m[4], m[5]);
    return result;
}

struct text protocol_text(unsigned protocol)
{
    static const char *const names[256] = {
        [PROTOCOL_ICMP] = "icmp",
        [PROTOCOL_TCP] = "tcp",
        [PROTOCOL_UDP] = "udp",
        [PROTOCOL_ICMP6] = "icmp6",
    };
    struct text result;
    if (names[(uint8_t)protocol])
        (void)sprintf(result.text, "%s", names[(uint8_t)protocol]);
    else
        (void)sprintf(result.text, "%u", protocol);
    return result;
}

static char *put_endpoint(char *at, const struct unstir_flow *flow, const uint8_t *address,
                          unsigned port)
{
    struct text text = address_text(flow->family, address);
    if (!flow_has_ports(flow))
        return stpcpy(at, text.text);
    return at +
           sprintf(at, flow->family == FAMILY_IPV6 ? "[%.45s]:%u" : "%.45s:%u", text.text, port);
}

struct text flow_text(const struct unstir_flow *flow)
{
    struct text result = protocol_text(flow->protocol);
    char *at = put_endpoint(stpcpy(strchr(result.text, 0), " "), flow, flow->src, flow->src_port);
    put_endpoint(stpcpy(at, " > "), flow, flow->dst, flow->dst_port);
    return result;
}
