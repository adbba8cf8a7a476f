/*
 * The tc programs. Two serve UFT hits, on a port's device and on the underlay's. They decide
 * without changing anything, so whatever they cannot serve goes to the engine as it came, through a
 * TAP device. No guest's packet is ever left to the host's own stack: without an engine, it is
 * dropped.
 */
#include "net/fastpath/offload.bpf.h"
#include "net/fastpath/packet.bpf.h"
#include "net/fastpath/sites.bpf.h"

#define LONGEST_CHAIN 8
#define PACKET_HOST 0

char licence_name[] SEC("license") = "Dual MIT/GPL";

struct pair {
    struct uft_entry *own, *outbound;
};

INLINE uint64_t *counters_of(struct shared_port *port, unsigned direction)
{
    return port->counters[bpf_get_smp_processor_id() % COUNTER_STRIPES][direction];
}

INLINE void count(struct shared_port *port, unsigned direction, enum kernel_counter counter)
{
    __sync_fetch_and_add(&counters_of(port, direction)[counter], 1);
}

INLINE int hand_over(const struct shared_host *host, struct shared_port *port, unsigned direction,
                     enum kernel_counter why)
{
    count(port, direction, why);
    return (int)bpf_redirect(
        direction == UNSTIR_OUT ? port->handoff_ifindex : host->handoff_ifindex, 0);
}

/* Only a lack of memory can leave a packet half rewritten. */
INLINE int give_up(struct shared_port *port, unsigned direction)
{
    count(port, direction, KERNEL_FAILED);
    return TC_ACT_SHOT;
}

INLINE void capture(struct __sk_buff *skb, const struct shared_port *port, enum capture_side side)
{
    uint32_t ifindex = READ_ONCE(port->capture_ifindex[side]);
    if (ifindex)
        bpf_clone_redirect(skb, ifindex, BPF_F_INGRESS);
}

/* Whether the entry at that index has this leg's flow. Notes its version first. */
INLINE bool is_for(const struct uft_entry *entry, uint32_t at, const struct leg *leg,
                   unsigned direction, uint32_t *version)
{
    *version = READ_ONCE(entry->version);
    IN_ORDER();
    return at % DIRECTIONS == direction && flow_equal(&entry->key, &leg->before);
}

INLINE struct uft_entry *search_bucket(void *table, uint32_t bucket, const struct leg *leg,
                                       unsigned direction, uint32_t *at, uint32_t *version)
{
    const uint32_t *buckets = element(table, bucket / BUCKETS_PER_ENTRY);
    *at = buckets ? READ_ONCE(buckets[bucket % BUCKETS_PER_ENTRY]) : 0;
#pragma nounroll
    for (unsigned steps = 0; *at && steps < LONGEST_CHAIN; steps++) {
        struct uft_entry *entry = element(table, *at);
        if (!entry || is_for(entry, *at, leg, direction, version))
            return entry;
        *at = READ_ONCE(entry->next);
    }
    return NULL;
}

INLINE struct uft_entry *find_entry(struct shared_host *host, void *table, const struct leg *leg,
                                    unsigned direction, uint32_t *at, uint32_t *version)
{
    uint32_t shift = port_at(host, leg->slot)->bucket_shift;
    uint32_t hash = flow_hash(&host->hash_key, &leg->before);
    uint32_t *hint = hint_for(host, hash, leg->slot), tag = hint_tag(hash);
    *at = READ_ONCE(*hint) ^ tag;
    bool is_past_buckets = *at > (UINT32_MAX >> shift) / BUCKETS_PER_ENTRY;
    struct uft_entry *entry = *at < MOST_ENTRIES && is_past_buckets ? element(table, *at) : NULL;
    if (entry && is_for(entry, *at, leg, direction, version) && entry->epoch == leg->epoch)
        return entry;
    entry = search_bucket(table, hash >> shift, leg, direction, at, version);
    if (entry)
        WRITE_ONCE(*hint, *at | tag);
    return entry;
}

/* Looks up leg->before in the port at leg->slot, and fills in the rest of the leg. */
INLINE bool look_up(struct shared_host *host, struct leg *leg, unsigned direction, uint64_t now_ns,
                    struct pair *pair)
{
    void *table = element(&unstir_tables, leg->slot);
    leg->epoch = READ_ONCE(port_at(host, leg->slot)->epoch);
    if (!table || !leg->epoch || host->hands_off_all)
        return false;
    uint32_t at, version;
    struct uft_entry *entry = find_entry(host, table, leg, direction, &at, &version);
    if (!entry)
        return false;
    leg->rewrite = entry->rewrite;
    leg->last_hit_ns = entry->last_hit_ns;
    bool is_current = entry->epoch == leg->epoch;
    IN_ORDER();
    if (!is_current || version % 2 || version != READ_ONCE(entry->version))
        return false;

    *pair = (struct pair){ entry, entry };
    if (leg->before.flow.protocol == PROTOCOL_TCP ||
        leg->last_hit_ns + SHORTEST_IDLE_LIMIT_NS < now_ns) {
        struct uft_entry *reverse = element(table, at ^ 1);
        if (!reverse)
            return false;
        if (direction == UNSTIR_IN)
            pair->outbound = reverse;
        if (flow_is_dead(entry, reverse, READ_ONCE(pair->outbound->tcp_state), now_ns))
            return false;
    }
    leg->after = leg->before;
    if (leg->rewrite.translates)
        flow_translate(&leg->after, direction, &leg->rewrite);
    return true;
}

GLOBAL int next_state(uint32_t state, uint32_t direction, uint32_t flags)
{
    return (int)tcp_next_state(state, direction, (uint8_t)flags);
}

INLINE void track_tcp(struct leg *leg, unsigned direction, uint8_t flags,
                      struct uft_entry *outbound)
{
    /* Only the other direction can get in between, and it moves the state a few times at most. */
#pragma nounroll
    for (unsigned tries = 0; tries < 3; tries++) {
        uint32_t state = READ_ONCE(outbound->tcp_state);
        if (state == UNSTIR_TCP_ESTABLISHED && !(flags & (TCP_FIN | TCP_RST)))
            return;
        uint32_t next = (uint32_t)next_state(state, direction, flags);
        if (next == state)
            return;
        if (__sync_val_compare_and_swap(&outbound->tcp_state, state, next) == state) {
            leg->tcp_state = state;
            leg->next_tcp_state = next;
            leg->outbound = outbound->key;
            return;
        }
    }
}

/* The packet will be served here: does all that a hit does, other than to the packet. */
INLINE void commit(struct __sk_buff *skb, struct shared_port *port, struct scratch *scratch,
                   unsigned direction, struct pair pair, uint64_t now_ns)
{
    struct leg *leg = &scratch->legs[direction];
    uint64_t length = scratch->facts.length, *counters = counters_of(port, direction);
    __sync_fetch_and_add(&counters[KERNEL_HITS], 1);
    __sync_fetch_and_add(&counters[KERNEL_BYTES], length);
    __sync_fetch_and_add(&pair.own->hits, 1);
    __sync_fetch_and_add(&pair.own->bytes, length);
    WRITE_ONCE(pair.own->last_hit_ns, now_ns);
    leg->tcp_state = leg->next_tcp_state = 0;
    if (leg->before.flow.protocol == PROTOCOL_TCP)
        track_tcp(leg, direction, scratch->facts.tcp_flags, pair.outbound);
    const struct kernel_sites *sites = element(&dtrace_sites, 0);
    if (sites && is_watched(sites))
        announce(skb, direction);
}

/* Going straight to a container's end also skips the veth's silent check of its MTU. */
INLINE int into_device(struct __sk_buff *skb, const struct shared_port *port)
{
    if (!port->has_remote_peer)
        return (int)bpf_redirect(port->ifindex, 0);
    skb->mark = 0;
    if (skb->pkt_type != PACKET_HOST)
        bpf_skb_change_type(skb, PACKET_HOST);
    return (int)bpf_redirect_peer(port->ifindex, 0);
}

/* Finishes the inbound leg. The packet is a guest's frame, whose Ethernet header may be wrong. */
GLOBAL int to_guest(struct __sk_buff *skb)
{
    struct shared_host *host = element(&unstir_host, 0);
    const struct scratch *scratch = element(&unstir_scratch, 0);
    if (!host || !scratch)
        return TC_ACT_SHOT;
    const struct leg *leg = &scratch->legs[UNSTIR_IN];
    struct shared_port *port = port_at(host, leg->slot);
    if (leg->rewrite.translates && translate(skb, 0, UNSTIR_IN))
        return give_up(port, UNSTIR_IN);
    uint8_t *frame = packet_start(skb);
    if (frame + ETHERNET_SIZE > packet_end(skb))
        return give_up(port, UNSTIR_IN);
    put_mac(frame, mac_number(port->mac.bytes));
    put_mac(frame + MAC_SIZE, mac_number(port->gateway_mac.bytes));
    AT16(frame, 12) = bpf_htons(scratch->facts.ethertype);
    capture(skb, port, CAPTURE_GUEST);
    return into_device(skb, port);
}

INLINE int loop_back(struct __sk_buff *skb, struct shared_host *host, struct scratch *scratch,
                     struct pair pair, uint64_t now_ns)
{
    const struct leg *out = &scratch->legs[UNSTIR_OUT];
    struct leg *in = &scratch->legs[UNSTIR_IN];
    in->slot = out->rewrite.target;
    in->before = out->after;
    struct shared_port *port = port_at(host, out->slot), *neighbour = port_at(host, in->slot);
    struct pair inward;
    if (!look_up(host, in, UNSTIR_IN, now_ns, &inward))
        return hand_over(host, port, UNSTIR_OUT, HANDED_MISS);
    if (scratch->largest > neighbour->mtu)
        return hand_over(host, port, UNSTIR_OUT, HANDED_OVERSIZE);
    capture(skb, port, CAPTURE_GUEST);
    commit(skb, port, scratch, UNSTIR_OUT, pair, now_ns);
    if ((out->rewrite.translates && translate(skb, 0, UNSTIR_OUT)) ||
        bpf_skb_store_bytes(skb, 0, &neighbour->mac, MAC_SIZE, 0))
        return give_up(port, UNSTIR_OUT);
    capture(skb, port, CAPTURE_NETWORK);
    capture(skb, neighbour, CAPTURE_NETWORK);
    commit(skb, neighbour, scratch, UNSTIR_IN, inward, now_ns);
    return to_guest(skb);
}

INLINE int to_underlay(struct __sk_buff *skb, struct shared_host *host, struct scratch *scratch,
                       struct pair pair, uint64_t now_ns)
{
    const struct leg *leg = &scratch->legs[UNSTIR_OUT];
    struct shared_port *port = port_at(host, leg->slot);
    const struct shared_peer *peer = &host->peers[leg->rewrite.target % MOST_PEERS];
    uint32_t limit = overlay_mtu(host, peer);
    bool is_oversize = scratch->largest > limit;
    if (is_oversize &&
        (leg->before.flow.protocol != PROTOCOL_TCP || scratch->largest == scratch->ip_size ||
         scratch->largest - OVERHEAD > limit))
        return hand_over(host, port, UNSTIR_OUT, HANDED_OVERSIZE);
    if (scratch->facts.length + UDP_SIZE + GENEVE_SIZE > UINT16_MAX || host->underlay_is_down)
        return hand_over(host, port, UNSTIR_OUT, HANDED_UNUSUAL);
    capture(skb, port, CAPTURE_GUEST);
    /* This refuses a packet that the guest has itself tunnelled, with offloads still to do. */
    if (!make_room(skb, is_oversize))
        return hand_over(host, port, UNSTIR_OUT, HANDED_UNUSUAL);
    if (is_oversize)
        count(port, UNSTIR_OUT, KERNEL_RESIZED);
    commit(skb, port, scratch, UNSTIR_OUT, pair, now_ns);
    if ((leg->rewrite.translates && translate(skb, OVERHEAD, UNSTIR_OUT)) ||
        !write_tunnel(skb, host, peer, &leg->rewrite))
        return give_up(port, UNSTIR_OUT);
    capture(skb, port, CAPTURE_NETWORK);
    if (now_ns < READ_ONCE(peer->next_hop_until))
        return (int)bpf_redirect(host->underlay_ifindex, 0);
    return (int)bpf_redirect_neigh(host->underlay_ifindex, NULL, 0, 0);
}

INLINE bool has_usual_macs(const struct __sk_buff *skb, const struct shared_port *port)
{
    const uint8_t *frame = packet_start(skb);
    return frame + ETHERNET_SIZE <= packet_end(skb) &&
           mac_number(frame) == mac_number(port->gateway_mac.bytes) &&
           mac_number(frame + MAC_SIZE) == mac_number(port->mac.bytes);
}

SEC("tc")
int unstir_port(struct __sk_buff *skb)
{
    struct shared_host *host = element(&unstir_host, 0);
    struct scratch *scratch = element(&unstir_scratch, 0);
    const uint32_t *slot = element(&unstir_devices, skb->ifindex);
    if (!host || !scratch || !slot)
        return TC_ACT_SHOT;
    struct leg *leg = &scratch->legs[UNSTIR_OUT];
    leg->slot = *slot;
    struct shared_port *port = port_at(host, leg->slot);
    reach(skb, LONGEST_HEADERS);
    if (skb->vlan_present || !has_usual_macs(skb, port) ||
        !read_frame(skb, 0, scratch, &leg->before) ||
        !has_usual_checksum(skb, &scratch->facts, &leg->before.flow))
        return hand_over(host, port, UNSTIR_OUT, HANDED_UNUSUAL);
    uint64_t now_ns = bpf_ktime_get_coarse_ns();
    struct pair pair;
    if (!look_up(host, leg, UNSTIR_OUT, now_ns, &pair))
        return hand_over(host, port, UNSTIR_OUT, HANDED_MISS);
    if (leg->rewrite.delivery == TO_LOCAL_PORT)
        return loop_back(skb, host, scratch, pair, now_ns);
    return to_underlay(skb, host, scratch, pair, now_ns);
}

/* The port's slot, or -1. */
GLOBAL int find_port(uint32_t vni, uint64_t mac)
{
    struct shared_host *host = element(&unstir_host, 0);
    uint32_t start = directory_start(vni, mac);
#pragma nounroll
    for (uint32_t step = 0; host && step < LONGEST_CHAIN; step++) {
        uint32_t entry = READ_ONCE(host->directory[(start + step) % DIRECTORY_SIZE]);
        if (!entry)
            break;
        const struct shared_port *port = port_at(host, entry - 1);
        if (port->vni == vni && mac_number(port->mac.bytes) == mac)
            return (int)entry - 1;
    }
    return -1;
}

SEC("tc")
int unstir_underlay(struct __sk_buff *skb)
{
    struct shared_host *host = element(&unstir_host, 0);
    struct scratch *scratch = element(&unstir_scratch, 0);
    if (!host || !scratch || skb->protocol != bpf_htons(ETHERTYPE_IP6) || skb->vlan_present)
        return TC_ACT_UNSPEC;
    reach(skb, OVERHEAD + LONGEST_HEADERS);
    const uint8_t *frame = packet_start(skb), *ip = frame + ETHERNET_SIZE, *udp = ip + IPV6_SIZE;
    if (udp + UDP_SIZE > packet_end(skb) || ip[6] != PROTOCOL_UDP ||
        AT16(udp, 2) != bpf_htons(GENEVE_PORT) || AT64(ip, 24) != AT64(host->address.bytes, 0) ||
        AT64(ip, 32) != AT64(host->address.bytes, 8))
        return TC_ACT_UNSPEC;

    /* The engine sees to Geneve options, and to packets that are malformed or for no port. */
    int slot = -1;
    if (frame + OVERHEAD + ETHERNET_SIZE <= packet_end(skb) && ip[0] >> 4 == 6 &&
        AT16(ip, 4) == AT16(udp, 4) && AT32(udp, UDP_SIZE) == bpf_htonl(GENEVE_ETHERNET) &&
        ETHERNET_SIZE + IPV6_SIZE + bpf_ntohs(AT16(ip, 4)) == skb->len)
        slot = find_port(bpf_ntohl(AT32(udp, UDP_SIZE + 4)) >> 8, mac_number(frame + OVERHEAD));
    if (slot < 0)
        return (int)bpf_redirect(host->handoff_ifindex, 0);

    struct leg *leg = &scratch->legs[UNSTIR_IN];
    leg->slot = (uint32_t)slot;
    struct shared_port *port = port_at(host, leg->slot);
    /* Older kernels would take an unwrapped large UDP send for a tunnel's. */
    if (!read_frame(skb, OVERHEAD, scratch, &leg->before) ||
        (scratch->facts.segment_size && leg->before.flow.protocol != PROTOCOL_TCP))
        return hand_over(host, port, UNSTIR_IN, HANDED_UNUSUAL);
    uint64_t now_ns = bpf_ktime_get_coarse_ns();
    struct pair pair;
    if (!look_up(host, leg, UNSTIR_IN, now_ns, &pair))
        return hand_over(host, port, UNSTIR_IN, HANDED_MISS);
    if (scratch->largest > port->mtu)
        return hand_over(host, port, UNSTIR_IN, HANDED_OVERSIZE);
    capture(skb, port, CAPTURE_NETWORK);
    if (!remove_tunnel(skb, &scratch->facts))
        return give_up(port, UNSTIR_IN);
    commit(skb, port, scratch, UNSTIR_IN, pair, now_ns);
    return to_guest(skb);
}

/* On a TAP device of the engine's: sends on what the engine writes to it. */
SEC("tc")
int unstir_send(struct __sk_buff *skb)
{
    struct shared_host *host = element(&unstir_host, 0);
    if (host && skb->ifindex == host->handoff_ifindex)
        return (int)bpf_redirect_neigh(host->underlay_ifindex, NULL, 0, 0);
    const uint32_t *slot = element(&unstir_devices, skb->ifindex);
    return host && slot ? into_device(skb, port_at(host, *slot)) : TC_ACT_SHOT;
}

/* On the tunnel device that is there only to make the kernel coalesce packets. */
SEC("tc")
int unstir_unclaimed(struct __sk_buff *skb __attribute__((unused)))
{
    struct shared_host *host = element(&unstir_host, 0);
    if (host)
        __sync_fetch_and_add(&host->unclaimed, 1);
    return TC_ACT_SHOT;
}

/* On a capture's device, whose reader has seen the packet by now. */
SEC("tc")
int unstir_captured(struct __sk_buff *skb __attribute__((unused)))
{
    return TC_ACT_STOLEN;
}
