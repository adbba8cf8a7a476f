/*
 * What the probes' arguments are made of. probes.d includes this, so scripts see these names and
 * rely on them: add members and values only at the end.
 */
#pragma once

#include <stdint.h>

enum unstir_direction {
    UNSTIR_OUT, /* from the guest */
    UNSTIR_IN
};

enum unstir_result {
    UNSTIR_PASS,
    UNSTIR_HAIRPIN, /* answered by the engine */
    UNSTIR_DROP
};

enum unstir_path {
    UNSTIR_PATH_SLOW,  /* through the layers */
    UNSTIR_PATH_UFT,   /* a hit, in user space */
    UNSTIR_PATH_KERNEL /* a hit, in the tc program */
};

enum unstir_tcp_state {
    UNSTIR_TCP_NONE,
    UNSTIR_TCP_SYN_SENT,
    UNSTIR_TCP_LISTEN,
    UNSTIR_TCP_SYN_RECEIVED,
    UNSTIR_TCP_ESTABLISHED,
    UNSTIR_TCP_FIN_WAIT,
    UNSTIR_TCP_CLOSE_WAIT,
    UNSTIR_TCP_LAST_ACK,
    UNSTIR_TCP_TIME_WAIT,
    UNSTIR_TCP_CLOSED
};

enum unstir_reason {
    UNSTIR_REASON_NONE,
    UNSTIR_REASON_TRUNCATED,
    UNSTIR_REASON_BAD_HEADER,
    UNSTIR_REASON_BAD_CHECKSUM,
    UNSTIR_REASON_BAD_OFFLOAD,
    UNSTIR_REASON_BAD_FRAGMENT,
    UNSTIR_REASON_BAD_GENEVE,
    UNSTIR_REASON_SOURCE_ROUTE,
    UNSTIR_REASON_TOO_MANY_HEADERS,
    UNSTIR_REASON_ORPHAN_FRAGMENT,
    UNSTIR_REASON_NO_PORT,
    UNSTIR_REASON_SPOOFED,
    UNSTIR_REASON_NOT_FOR_GATEWAY,
    UNSTIR_REASON_NOT_FOR_GUEST,
    UNSTIR_REASON_FIREWALL,
    UNSTIR_REASON_NO_ROUTE,
    UNSTIR_REASON_NO_MAPPING,
    UNSTIR_REASON_NAT_EXHAUSTED,
    UNSTIR_REASON_NAT_UNSUPPORTED,
    UNSTIR_REASON_FLOW_CONFLICT,
    UNSTIR_REASON_FLOW_TABLE_FULL,
    UNSTIR_REASON_TOO_BIG,
    UNSTIR_REASON_SEND_FAILED
};

/* An IPv4 address fills the first four bytes. An echo's identifier is the asker's port. */
struct unstir_flow {
    uint8_t src[16];
    uint8_t dst[16];
    uint16_t src_port; /* in the host's byte order */
    uint16_t dst_port;
    uint8_t protocol;
    uint8_t family; /* AF_INET, AF_INET6, or 0 for what is not IP */
    uint8_t icmp_type;
    uint8_t icmp_code;
};

/* A packet as the guest sees it, without the overlay's headers. */
struct unstir_packet {
    uint32_t length;        /* of the Ethernet frame */
    uint16_t header_length; /* Ethernet, IP and transport */
    uint16_t segment_size;  /* the payload of each segment of a large send; otherwise 0 */
    uint32_t tcp_sequence;
    uint16_t ethertype;
    uint8_t tcp_flags;
    uint8_t is_fragment;
};
