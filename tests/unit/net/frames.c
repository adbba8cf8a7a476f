#include "frames.h"

#include <arpa/inet.h>
#include <assert.h>
#include <string.h>

#define FRAGMENT_ID 0x1234

struct prefix ip(const char *text)
{
    bool is_ipv6 = strchr(text, ':');
    struct prefix address = { .family = is_ipv6 ? AF_INET6 : AF_INET,
                              .length = is_ipv6 ? 128 : 32 };
    int status = inet_pton(address.family, text, &address.address);
    assert(status == 1);
    return address;
}

struct spec udp(const char *src, unsigned src_port, const char *dst, unsigned dst_port)
{
    return (struct spec){ ip(src),   ip(dst), PROTOCOL_UDP, (uint16_t)src_port, (uint16_t)dst_port,
                          .size = 32 };
}

struct spec tcp(const char *src, unsigned src_port, const char *dst, unsigned dst_port,
                uint8_t flags)
{
    return (struct spec){ ip(src), ip(dst), PROTOCOL_TCP, (uint16_t)src_port, (uint16_t)dst_port,
                          flags };
}

struct spec icmp(const char *src, const char *dst, uint8_t type, uint16_t identifier)
{
    uint8_t protocol = ip(src).family == AF_INET ? PROTOCOL_ICMP : PROTOCOL_ICMP6;
    return (struct spec){ ip(src), ip(dst), protocol, identifier, .flags = type, .size = 32 };
}

struct spec reversed(struct spec spec)
{
    struct spec back = spec;
    back.src = spec.dst;
    back.dst = spec.src;
    back.src_port = spec.dst_port;
    back.dst_port = spec.src_port;
    return back;
}

struct spec sized(struct spec spec, uint32_t ip_size)
{
    spec.size = ip_size - (spec.src.family == AF_INET ? IPV4_SIZE : IPV6_SIZE) - spec.extras_size -
                (spec.protocol == PROTOCOL_TCP ? TCP_SIZE + (spec.mss ? 4U : 0) : UDP_SIZE);
    return spec;
}

static void set(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static uint16_t checksum(const uint8_t *bytes, size_t size, size_t sum)
{
    for (size_t i = 0; i < size; i++)
        sum += i % 2 ? bytes[i] : bytes[i] * 256U;
    while (sum > 0xffff)
        sum = sum % 0x10000 + sum / 0x10000;
    return (uint16_t)~sum;
}

static uint16_t transport_checksum(const uint8_t *packet, size_t start, size_t end,
                                   uint8_t protocol)
{
    bool is_ipv4 = packet[0] >> 4 == 4;
    size_t pseudo =
        (uint16_t)~checksum(packet + (is_ipv4 ? 12 : 8), is_ipv4 ? 8 : 32, protocol + end - start);
    return checksum(packet + start, end - start, protocol == PROTOCOL_ICMP ? 0 : pseudo);
}

static void set_size(uint8_t *packet, size_t size)
{
    if (packet[0] >> 4 == 6) {
        set(packet + 4, size - IPV6_SIZE);
        return;
    }
    set(packet + 2, size);
    set(packet + 10, 0);
    set(packet + 10, checksum(packet, (packet[0] & 15U) * 4, 0));
}

static size_t put_ip_header(uint8_t *packet, const struct spec *spec)
{
    size_t size = spec->src.family == AF_INET ? IPV4_SIZE : IPV6_SIZE;
    if (spec->src.family == AF_INET) {
        packet[0] = (uint8_t)(0x45 + spec->extras_size / 4);
        set(packet + 4, FRAGMENT_ID);
        set(packet + 6, spec->may_fragment ? 0 : IPV4_DONT_FRAGMENT);
        set(packet + 8, 0xff00U | spec->protocol);
        memcpy(packet + 12, &spec->src.address, 4);
        memcpy(packet + 16, &spec->dst.address, 4);
    } else {
        packet[0] = 0x60;
        set(packet + 6, (spec->extras ? spec->first_header : spec->protocol) * 256U + 255);
        memcpy(packet + 8, &spec->src.address, 16);
        memcpy(packet + 24, &spec->dst.address, 16);
    }
    if (spec->extras)
        memcpy(packet + size, spec->extras, spec->extras_size);
    return size + spec->extras_size;
}

/* Gives the header's size, and where its checksum goes, if it has one. */
static size_t put_transport(uint8_t *header, const struct spec *spec, size_t *field)
{
    set(header, spec->src_port);
    set(header + 2, spec->dst_port);
    if (spec->protocol == PROTOCOL_TCP) {
        set(header + 6, 1000);
        header[12] = spec->mss ? 6 << 4 : 5 << 4;
        header[13] = spec->flags;
        set(header + 20, 0x0204);
        set(header + 22, spec->mss);
        *field = 16;
        return spec->mss ? TCP_SIZE + 4 : TCP_SIZE;
    }
    if (spec->protocol == PROTOCOL_UDP) {
        set(header + 4, UDP_SIZE + spec->size);
        *field = spec->lacks_checksum ? 0 : 6;
    } else if (spec->protocol == (spec->src.family == AF_INET ? PROTOCOL_ICMP : PROTOCOL_ICMP6)) {
        set(header, spec->flags * 256U);
        set(header + 2, 0);
        set(header + 4, spec->src_port);
        *field = 2;
    }
    return UDP_SIZE;
}

void frame_build(struct frame *frame, const struct spec *spec)
{
    uint8_t *packet = frame->bytes + ETHERNET_SIZE;
    memset(frame->bytes, 0, 384);
    memcpy(frame->bytes, spec->dst_mac ? spec->dst_mac : GATEWAY_MAC, MAC_SIZE);
    memcpy(frame->bytes + MAC_SIZE, spec->src_mac ? spec->src_mac : GUEST_MAC, MAC_SIZE);
    set(frame->bytes + 12, spec->src.family == AF_INET ? ETHERTYPE_IP4 : ETHERTYPE_IP6);
    size_t start = put_ip_header(packet, spec), field = 0;
    size_t end = start + put_transport(packet + start, spec, &field);
    for (size_t i = 0; i < spec->size; i++)
        packet[end++] = spec->data ? ((const uint8_t *)spec->data)[i] : (uint8_t)(i % 251);
    set_size(packet, end);
    if (field) {
        uint16_t sum = transport_checksum(packet, start, end, spec->protocol);
        set(packet + start + field, !sum && spec->protocol == PROTOCOL_UDP ? 0xffff : sum);
    }
    frame->length = ETHERNET_SIZE + end;
}

void frame_fragment(struct frame *frame, uint32_t offset, uint32_t size, bool has_more)
{
    uint8_t *packet = frame->bytes + ETHERNET_SIZE;
    bool is_ipv4 = packet[0] >> 4 == 4;
    size_t old = is_ipv4 ? IPV4_SIZE : IPV6_SIZE, start = is_ipv4 ? IPV4_SIZE : IPV6_SIZE + 8;
    memmove(packet + start, packet + old + offset, size);
    if (is_ipv4) {
        set(packet + 6, offset / 8 | (has_more ? IPV4_MORE_FRAGMENTS : 0));
    } else {
        set(packet + old, packet[6] * 256U);
        set(packet + old + 2, offset | has_more);
        set(packet + old + 4, 0);
        set(packet + old + 6, FRAGMENT_ID);
        packet[6] = 44;
    }
    set_size(packet, start + size);
    frame->length = ETHERNET_SIZE + start + size;
}

void frame_tunnel(struct frame *frame, uint32_t vni, const char *mac)
{
    uint8_t *packet = frame->bytes + ETHERNET_SIZE, *udp = packet + IPV6_SIZE;
    memmove(frame->bytes + OVERHEAD, frame->bytes, frame->length);
    memcpy(frame->bytes + OVERHEAD, mac, MAC_SIZE);
    memset(frame->bytes, 0, OVERHEAD);
    frame->length += OVERHEAD;
    set(frame->bytes + 12, ETHERTYPE_IP6);
    put_ip_header(packet, &(struct spec){ ip("fd00::b"), ip("fd00::a"), PROTOCOL_UDP });
    set_size(packet, frame->length - ETHERNET_SIZE);
    set(udp, 50000);
    set(udp + 2, GENEVE_PORT);
    set(udp + 4, frame->length - ETHERNET_SIZE - IPV6_SIZE);
    set(udp + 10, GENEVE_ETHERNET);
    set(udp + 12, vni >> 8);
    udp[14] = (uint8_t)vni;
}

bool frame_is_intact(const uint8_t *bytes, size_t length)
{
    const uint8_t *packet = bytes + ETHERNET_SIZE;
    bool is_ipv4 = packet[0] >> 4 == 4;
    size_t start = is_ipv4 ? (packet[0] & 15U) * 4 : IPV6_SIZE;
    size_t end = is_ipv4 ? packet[2] * 256U + packet[3] : IPV6_SIZE + packet[4] * 256U + packet[5];
    uint8_t protocol = packet[is_ipv4 ? 9 : 6];
    if (ETHERNET_SIZE + end != length || (is_ipv4 && checksum(packet, start, 0)))
        return false;
    bool is_fragment = is_ipv4 && ((packet[6] & 0x3f) || packet[7]);
    bool has_checksum =
        protocol == PROTOCOL_UDP
            ? packet[start + 6] || packet[start + 7]
            : protocol == PROTOCOL_TCP || protocol == (is_ipv4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6);
    return is_fragment || !has_checksum || !transport_checksum(packet, start, end, protocol);
}
