/* The packets that the engine itself sends to a guest. */
#pragma once

#include "net/config/config.h"
#include "net/engine/packet.h"

struct question {
    const struct port_config *port;
    const struct packet *packet;
    uint32_t mtu; /* the one to announce */
};

/* Writes a frame of at most LARGEST_FRAME bytes and gives its length, or 0 for no answer. */
typedef size_t responder(const struct question *question, uint8_t *frame);

responder answer_arp, answer_echo, answer_router_solicitation, answer_neighbour_solicitation;
responder answer_dhcp, answer_dhcp6;
/* Goes to all nodes if the question has no packet. */
responder router_advertisement;

/* The type of a DHCP or DHCPv6 message to a server; otherwise 0. */
uint8_t dhcp_type(const struct datagram *datagram);

/* Writes the Ethernet and IP headers of a frame to the guest, and gives the place after them. */
uint8_t *reply_begin(uint8_t *frame, const struct port_config *port, unsigned protocol,
                     const struct prefix *source, const uint8_t *destination);
/* Fills in the lengths and checksums, and gives the frame's length. */
size_t reply_end(uint8_t *frame, const uint8_t *end);
