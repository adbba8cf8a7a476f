/* Reading and changing the plain packets that the tc program serves. engine/packet.h is the model.
 */
#pragma once

#include "net/fastpath/maps.bpf.h"

#define EINVAL 22
#define LONGEST_HEADERS (ETHERNET_SIZE + IPV6_SIZE + TCP_SIZE)

/* Flags of bpf_skb_adjust_room() that older kernels and their headers lack. */
#define UNWRAPS_IPV4 (1ULL << 7)
#define UNWRAPS_UDP_TUNNEL (1ULL << 10)

#define AT16(bytes, offset) (*(any16 *)((bytes) + (offset)))
#define AT32(bytes, offset) (*(any32 *)((bytes) + (offset)))
#define AT64(bytes, offset) (*(any64 *)((bytes) + (offset)))

/* Read afresh each time, since helpers move the data. */
INLINE uint8_t *packet_start(const struct __sk_buff *skb)
{
    uint8_t *start;
    __asm__ volatile("%0 = *(u32 *)(%1 + %2)"
                     : "=r"(start)
                     : "r"(skb), "i"(__builtin_offsetof(struct __sk_buff, data)));
    return start;
}

INLINE uint8_t *packet_end(const struct __sk_buff *skb)
{
    uint8_t *end;
    __asm__ volatile("%0 = *(u32 *)(%1 + %2)"
                     : "=r"(end)
                     : "r"(skb), "i"(__builtin_offsetof(struct __sk_buff, data_end)));
    return end;
}

/* Brings as much of the first `size` bytes as there is into reach. */
INLINE void reach(struct __sk_buff *skb, uint32_t size)
{
    uint32_t length = skb->len, wanted = length < size ? length : size;
    if ((uint32_t)(packet_end(skb) - packet_start(skb)) < wanted)
        bpf_skb_pull_data(skb, wanted);
}

INLINE void put_mac(uint8_t *at, uint64_t mac)
{
    AT32(at, 0) = (uint32_t)mac;
    AT16(at, 4) = (uint16_t)(mac >> 32);
}

INLINE bool read_transport(const uint8_t *header, const uint8_t *end, struct unstir_flow *flow,
                           struct unstir_packet *facts, bool is_ipv4)
{
    bool is_icmp = flow->protocol == (is_ipv4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6);
    if (!is_icmp && flow->protocol != PROTOCOL_TCP && flow->protocol != PROTOCOL_UDP)
        return true; /* an extension header is in no key, so it misses */
    if (header + UDP_SIZE > end)
        return false;
    if (is_icmp) {
        facts->header_length += ICMP_SIZE;
        flow->icmp_type = header[0];
        flow->icmp_code = header[1];
        if (header[0] == (is_ipv4 ? ICMP_ECHO_QUESTION : ICMP6_ECHO_QUESTION))
            flow->src_port = bpf_ntohs(AT16(header, 4));
        else
            flow->dst_port = bpf_ntohs(AT16(header, 4));
        return true; /* likewise, only echoes are */
    }
    flow->src_port = bpf_ntohs(AT16(header, 0));
    flow->dst_port = bpf_ntohs(AT16(header, 2));
    if (flow->protocol == PROTOCOL_UDP) {
        facts->header_length += UDP_SIZE;
        return true;
    }
    if (header + TCP_SIZE > end)
        return false;
    facts->header_length += (uint16_t)((header[12] >> 4) * 4);
    facts->tcp_sequence = bpf_ntohl(AT32(header, 4));
    facts->tcp_flags = header[13];
    /* A SYN may need its MSS clamped, or start a new connection. */
    return header[12] >= 5 << 4 && !(header[13] & TCP_SYN);
}

INLINE uint32_t fold(uint64_t sum)
{
    sum = (sum & 0xffffffff) + (sum >> 32);
    sum = (sum & 0xffff) + (sum >> 16);
    sum = (sum & 0xffff) + (sum >> 16);
    return (uint32_t)((sum & 0xffff) + (sum >> 16));
}

INLINE bool read_ipv4(const uint8_t *ip, const uint8_t *end, struct scratch *scratch,
                      union flow_key *key)
{
    if (ip[0] != 0x45 || (AT16(ip, 6) & bpf_htons(0x3fff)))
        return false;
    uint64_t sum = (uint64_t)AT32(ip, 0) + AT32(ip, 4) + AT32(ip, 8) + AT32(ip, 12) + AT32(ip, 16);
    if (!scratch->facts.segment_size && fold(sum) != 0xffff)
        return false;
    *key = (union flow_key){ .words = { AT32(ip, 12), 0, AT32(ip, 16) } };
    key->flow.family = FAMILY_IPV4;
    key->flow.protocol = ip[9];
    scratch->ip_size = bpf_ntohs(AT16(ip, 2));
    scratch->facts.ethertype = ETHERTYPE_IP4;
    scratch->facts.header_length = ETHERNET_SIZE + IPV4_SIZE;
    return read_transport(ip + IPV4_SIZE, end, &key->flow, &scratch->facts, true);
}

INLINE bool read_ipv6(const uint8_t *ip, const uint8_t *end, struct scratch *scratch,
                      union flow_key *key)
{
    if (ip + IPV6_SIZE > end || ip[0] >> 4 != 6)
        return false;
    *key = (union flow_key){ .words = { AT64(ip, 8), AT64(ip, 16), AT64(ip, 24), AT64(ip, 32) } };
    key->flow.family = FAMILY_IPV6;
    key->flow.protocol = ip[6];
    scratch->ip_size = IPV6_SIZE + bpf_ntohs(AT16(ip, 4));
    scratch->facts.ethertype = ETHERTYPE_IP6;
    scratch->facts.header_length = ETHERNET_SIZE + IPV6_SIZE;
    return read_transport(ip + IPV6_SIZE, end, &key->flow, &scratch->facts, false);
}

/* Reads the guest's frame, which starts at `offset`. Gives false if it is not plain. */
INLINE bool read_frame(const struct __sk_buff *skb, uint32_t offset, struct scratch *scratch,
                       union flow_key *key)
{
    const uint8_t *frame = packet_start(skb) + offset, *end = packet_end(skb);
    struct unstir_packet *facts = &scratch->facts;
    if (frame + ETHERNET_SIZE + IPV4_SIZE > end)
        return false;
    *facts = (struct unstir_packet){ .length = skb->len - offset,
                                     .segment_size = (uint16_t)skb->gso_size };
    if (AT16(frame, 12) == bpf_htons(ETHERTYPE_IP4)) {
        if (!read_ipv4(frame + ETHERNET_SIZE, end, scratch, key))
            return false;
    } else if (AT16(frame, 12) != bpf_htons(ETHERTYPE_IP6) ||
               !read_ipv6(frame + ETHERNET_SIZE, end, scratch, key)) {
        return false;
    }
    uint32_t size = ETHERNET_SIZE + scratch->ip_size;
    uint32_t segment = (uint32_t)facts->header_length + facts->segment_size;
    scratch->largest = (facts->segment_size && segment < size ? segment : size) - ETHERNET_SIZE;
    return facts->header_length <= size &&
           (size == facts->length || (size < facts->length && facts->length <= SHORTEST_FRAME));
}

/*
 * Translates the guest's frame at `offset`, and gives 0 on success. The helpers know whether its
 * checksum is whole or left for the card.
 */
GLOBAL int translate(struct __sk_buff *skb, uint32_t offset, uint32_t direction)
{
    struct scratch *scratch = element(&unstir_scratch, 0);
    if (!scratch)
        return 1;
    struct leg *leg = &scratch->legs[direction % DIRECTIONS];
    struct unstir_flow *flow = &leg->before.flow;
    bool is_source = direction == UNSTIR_OUT, is_ipv4 = flow->family == FAMILY_IPV4;
    uint32_t size = is_ipv4 ? 4 : 16, *address = leg->rewrite.address.words;
    uint32_t transport = offset + ETHERNET_SIZE + (is_ipv4 ? IPV4_SIZE : IPV6_SIZE);
    uint32_t checksum = 0, port_field = is_source ? 0 : 2;
    uint64_t zero_rule = flow->protocol == PROTOCOL_UDP ? BPF_F_MARK_MANGLED_0 : 0;
    if (flow->protocol == PROTOCOL_TCP) {
        checksum = transport + 16;
    } else if (flow->protocol == PROTOCOL_UDP) {
        checksum = transport + 6;
    } else if (flow->protocol == (is_ipv4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6)) {
        checksum = transport + 2;
        port_field = 4;
    }

    uint32_t *old = (uint32_t *)(is_source ? flow->src : flow->dst);
    uint32_t change = (uint32_t)bpf_csum_diff(old, 16, address, 16, 0);
    uint32_t field = transport - (is_source ? 2 * size : size);
    long failed = is_ipv4 ? bpf_skb_store_bytes(skb, field, address, 4, 0) |
                                bpf_l3_csum_replace(skb, offset + ETHERNET_SIZE + 10, 0, change, 0)
                          : bpf_skb_store_bytes(skb, field, address, 16, BPF_F_RECOMPUTE_CSUM);
    if (!checksum)
        return failed != 0;
    if (flow->protocol != PROTOCOL_ICMP)
        failed |= bpf_l4_csum_replace(skb, checksum, 0, change, BPF_F_PSEUDO_HDR | zero_rule);
    uint16_t old_port = bpf_htons(is_source ? flow->src_port : flow->dst_port);
    uint16_t port = bpf_htons(leg->rewrite.port);
    if (port != old_port)
        failed |= bpf_skb_store_bytes(skb, transport + port_field, &port, sizeof(port), 0) |
                  bpf_l4_csum_replace(skb, checksum, old_port, port, sizeof(port) | zero_rule);
    return failed != 0;
}

/* If `shrinks_segments`, the kernel takes OVERHEAD off the segment size of a large send. */
INLINE bool make_room(struct __sk_buff *skb, bool shrinks_segments)
{
    return !bpf_skb_adjust_room(skb, OVERHEAD, BPF_ADJ_ROOM_MAC,
                                BPF_F_ADJ_ROOM_ENCAP_L3_IPV6 | BPF_F_ADJ_ROOM_ENCAP_L4_UDP |
                                    BPF_F_ADJ_ROOM_ENCAP_L2_ETH |
                                    BPF_F_ADJ_ROOM_ENCAP_L2(ETHERNET_SIZE) |
                                    (shrinks_segments ? 0 : BPF_F_ADJ_ROOM_FIXED_GSO));
}

INLINE bool write_tunnel(struct __sk_buff *skb, const struct shared_host *host,
                         const struct shared_peer *peer, const struct rewrite *rewrite)
{
    enum {
        HOP_LIMIT = 64
    };
    uint8_t *frame = packet_start(skb), *ip = frame + ETHERNET_SIZE, *udp = ip + IPV6_SIZE;
    if (frame + OVERHEAD + ETHERNET_SIZE > packet_end(skb))
        return false;
    uint16_t length = bpf_htons((uint16_t)(skb->len - ETHERNET_SIZE - IPV6_SIZE));
    put_mac(frame + OVERHEAD, mac_number(rewrite->mac.bytes));
    AT64(frame, OVERHEAD + MAC_SIZE) = AT64(frame, MAC_SIZE);
    put_mac(frame, READ_ONCE(peer->next_hop));
    put_mac(frame + MAC_SIZE, mac_number(host->underlay_mac.bytes));
    AT16(frame, 12) = bpf_htons(ETHERTYPE_IP6);
    AT32(ip, 0) = bpf_htonl(outer_first_word(rewrite->entropy));
    AT16(ip, 4) = length;
    AT16(ip, 6) = bpf_htons(PROTOCOL_UDP << 8 | HOP_LIMIT);
    copy_address(ip + 8, &host->address);
    copy_address(ip + 24, &peer->address);
    AT16(udp, 0) = bpf_htons(outer_source_port(rewrite->entropy));
    AT16(udp, 2) = bpf_htons(GENEVE_PORT);
    AT32(udp, 4) = length;
    AT32(udp, UDP_SIZE) = bpf_htonl(GENEVE_ETHERNET);
    AT32(udp, UDP_SIZE + 4) = bpf_htonl(rewrite->vni << 8);
    return true;
}

INLINE long remove_room(struct __sk_buff *skb, int size, uint64_t flags)
{
    return bpf_skb_adjust_room(skb, -size, BPF_ADJ_ROOM_MAC,
                               BPF_F_ADJ_ROOM_FIXED_GSO | BPF_F_ADJ_ROOM_NO_CSUM_RESET | flags);
}

/* Tries the newest way first. Leaves the outer Ethernet header in front of the inner IP packet. */
INLINE bool remove_tunnel(struct __sk_buff *skb, const struct unstir_packet *facts)
{
    uint64_t flags = facts->ethertype == ETHERTYPE_IP4 ? UNWRAPS_IPV4 : 0;
    long status = -EINVAL;
    if (facts->segment_size)
        status = remove_room(skb, OVERHEAD, flags | UNWRAPS_UDP_TUNNEL);
    if (status == -EINVAL)
        status = remove_room(skb, OVERHEAD, flags);
    if (status == -EINVAL && flags && !bpf_skb_change_proto(skb, bpf_htons(ETHERTYPE_IP4), 0))
        status = remove_room(skb, OVERHEAD - (IPV6_SIZE - IPV4_SIZE), 0);
    bpf_csum_level(skb, BPF_CSUM_LEVEL_DEC);
    return !status;
}
