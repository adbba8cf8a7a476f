/*
 * What the ip, tcp and udp providers share. Their adapters describe the packet and its socket in
 * this->__traffic (see dlib/net.d), which most of args[] are translated from. It travels as arg6,
 * so that the arguments before it can be the kernel's own pointers.
 */
#pragma once

#include "provider/derived.h"

#define TRAFFIC "__traffic_t *"

#define PACKET_ARGUMENTS                                              \
    { "struct sk_buff *", "pktinfo_t *" }, { TRAFFIC, "csinfo_t *" }, \
    {                                                                 \
        TRAFFIC, "ipinfo_t *"                                         \
    }

#define GIVE_PACKET(packet)                                                                    \
    "__arg[0] = " packet "; __arg[1] = this->__traffic.socket; __arg[2] = this->__traffic.ip;" \
    "__arg[6] = &this->__traffic;"

/* For tcp and udp. */
#define TRANSPORT_SOURCES "06664"
#define GIVE_TRANSPORT(packet) \
    GIVE_PACKET(packet) "__arg[3] = this->__traffic.socket; __arg[4] = this->__traffic.payload;"

/* The only tracepoints that every packet passes are at the devices. */
#define TO_DEVICE HOOK_TRACEPOINT, "net_dev_queue", "struct sk_buff *"
#define FROM_DEVICE HOOK_TRACEPOINT, "netif_receive_skb", "struct sk_buff *"
