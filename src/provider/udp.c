/* The udp provider. */
#include "provider/traffic.h"

/* The packet may be only the datagram's first fragment. */
#define GIVE_DATAGRAM(packet)                         \
    "this->__traffic.length = ntohs(((struct udphdr " \
    "*)this->__traffic.payload)->len);" GIVE_TRANSPORT(packet)

static const struct variant sends[] = {
    { NULL, TO_DEVICE,
      "/__is_full_socket(args[0]->sk) && args[0]->sk->sk_type == SOCK_DGRAM &&"
      " __is_own_output(args[0]) && __note_packet(args[0]) == IPPROTO_UDP/ {"
      "    this->__traffic.socket = args[0]->sk;"
      "    this->__traffic.is_outbound = 1;" GIVE_DATAGRAM("args[0]") "}" },
    { 0 },
};

/* No tracepoint has both a datagram and its socket, so here a function is the first choice. */
static const struct variant receives[] = {
    { "datagrams", HOOK_ENTRY, "__udp_enqueue_schedule_skb", "struct sock *, struct sk_buff *",
      "/args[0]->sk_protocol == IPPROTO_UDP/ {"
      "    __note_delivered(args[1], IPPROTO_UDP);"
      "    this->__traffic.socket = args[0];" GIVE_DATAGRAM("args[1]") "}" },
    { "datagrams", FROM_DEVICE,
      "/(this->ip_header = __ip_input(args[0])) != NULL &&"
      " __note_transport(this->ip_header, 0) == IPPROTO_UDP/"
      "{" GIVE_DATAGRAM("args[0]") "}" },
    { 0 },
};

#define UDP_ARGUMENTS                                                                        \
    { PACKET_ARGUMENTS, { TRAFFIC, "udpsinfo_t *" }, { "struct udphdr *", "udpinfo_t *" } }, \
        TRANSPORT_SOURCES

static const struct derived_probe probes[] = {
    { "vmlinux", "", "send", UDP_ARGUMENTS, sends },
    { "vmlinux", "", "receive", UDP_ARGUMENTS, receives },
};

DERIVED_PROVIDER(udp, FIRST_UDP_ID, probes);
