/* Parsing packets, and changing them in place. Nothing past the parser checks a length again. */
#pragma once

#include "net/engine/address.h"

#define HEADROOM 128 /* what a caller leaves in front of a frame, for the overlay's headers */
#define LARGEST_FRAME (ETHERNET_SIZE + IPV6_SIZE + 65535)

enum {
    IPV4_MORE_FRAGMENTS = 0x2000,
    IPV4_DONT_FRAGMENT = 0x4000,
    IPV4_OFFSET_MASK = 0x1fff,
    ICMP_UNREACHABLE = 3,
    ICMP_FRAGMENTATION_NEEDED = 4,
    ICMP6_TOO_BIG = 2,
    DHCP_SERVER_PORT = 67,
    DHCP_CLIENT_PORT = 68,
    DHCP6_CLIENT_PORT = 546,
    DHCP6_SERVER_PORT = 547,
    IPV6_LEAST_MTU = 1280,
};

/* An IP packet, or as much of one as an ICMP error quotes. Offsets count from `ip`. */
struct datagram {
    union flow_key key;
    uint8_t *ip;
    uint32_t size;               /* the bytes that are here */
    uint32_t transport, payload; /* both are where the data starts, in a later fragment */
    uint32_t fragment_id, fragment_offset;
    bool is_fragment;
};

/* What the sender left for a network card to do. */
struct offload {
    uint16_t segment_size; /* of a large TCP send; otherwise 0 */
    bool needs_checksum;
    uint16_t checksum_start, checksum_offset;
};

struct packet {
    uint8_t *frame;
    struct unstir_packet facts;
    struct datagram datagram; /* zeroed if this is not IP */
    bool is_from_underlay;
    bool has_quote;
    struct datagram quote; /* of an ICMP error about a packet that its receiver sent */
};

/* Gives UNSTIR_REASON_NONE, or what is wrong. Finishes a checksum that was left undone. */
enum unstir_reason packet_parse(struct packet *packet, uint8_t *frame, size_t length,
                                const struct offload *offload);
/* The same for an IP packet whose end may be missing. */
enum unstir_reason quote_parse(struct datagram *quote, uint8_t *ip, size_t size);

struct tunnel {
    const uint8_t *source, *destination;
    uint32_t vni, first_word;
    uint16_t source_port;
    size_t inner; /* the offset of the guest's frame */
    size_t size;  /* of the outer IP packet, as its header says */
};

/* Reads Geneve over IPv6, from the IP header on. The inner frame's Ethernet header is present. */
enum unstir_reason tunnel_parse(struct tunnel *tunnel, const uint8_t *ip, size_t size);
/* Writes OVERHEAD bytes in front of the frame, and gives their start. */
uint8_t *tunnel_wrap(uint8_t *frame, size_t length, const struct shared_host *host,
                     const struct rewrite *rewrite);

/* The value of a TCP option, with its size, or NULL. */
uint8_t *tcp_option(const struct datagram *datagram, unsigned kind, size_t *size);

/* The sum of the transport header and data, with the pseudo-header where the protocol has one. */
uint16_t transport_sum(const struct datagram *datagram);
/* Sets the IP length from `size`, and IPv4's header checksum. */
void datagram_seal_header(const struct datagram *datagram);
/* The same, and the transport's checksum. */
void datagram_seal(const struct datagram *datagram);

/* Translates the guest's end of the packet, and of the packet that it quotes. */
void packet_translate(struct packet *packet, unsigned direction, const struct rewrite *rewrite);
