/* Builds frames and checks their checksums, with none of the engine's own code. */
#pragma once

#include "net/engine/packet.h"

#define GUEST_MAC "\x02\x00\x00\x00\x00\x11"
#define GATEWAY_MAC "\x02\x75\x6e\x00\x00\x01"

struct spec {
    struct prefix src, dst;
    uint8_t protocol;
    uint16_t src_port, dst_port;   /* for ICMP, src_port is the identifier */
    uint8_t flags;                 /* TCP's, or the ICMP type */
    uint16_t mss;                  /* adds that TCP option */
    uint32_t size;                 /* of the data */
    const void *data;              /* NULL for a pattern */
    const char *src_mac, *dst_mac; /* NULL for the guest's and the gateway's */
    bool may_fragment, lacks_checksum;
    /* IPv4 options; or IPv6 extension headers, of which `first_header` is the first's kind. */
    const char *extras;
    uint8_t extras_size, first_header;
};

struct frame {
    size_t length;
    uint8_t bytes[LARGEST_FRAME];
};

struct prefix ip(const char *text);

struct spec udp(const char *src, unsigned src_port, const char *dst, unsigned dst_port);
struct spec tcp(const char *src, unsigned src_port, const char *dst, unsigned dst_port,
                uint8_t flags);
/* Of the addresses' IP version. */
struct spec icmp(const char *src, const char *dst, uint8_t type, uint16_t identifier);
/* The same packet, with its ends exchanged. */
struct spec reversed(struct spec spec);
/* The same packet, with as much data as makes an IP packet of that size. */
struct spec sized(struct spec spec, uint32_t ip_size);

void frame_build(struct frame *frame, const struct spec *spec);
/* Keeps that part of the IP payload of a frame that has no extras. */
void frame_fragment(struct frame *frame, uint32_t offset, uint32_t size, bool has_more);
/* Makes it a Geneve packet from fd00::b to fd00::a, for the guest with that MAC address. */
void frame_tunnel(struct frame *frame, uint32_t vni, const char *mac);

/* Whether the lengths and checksums of a frame without extension headers are right. */
bool frame_is_intact(const uint8_t *bytes, size_t length);
