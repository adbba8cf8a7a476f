/*
 * The memory that the engine shares with the tc program, and the logic that both apply to it.
 *
 * There is one UFT, not a copy for each path, so counters, idle times and TCP states need no
 * reconciling. Only the engine links and fills entries. The tc program reads them without a lock:
 * it believes an entry if its version was even, and the same, before and after reading. A reader
 * whom a change leads astray sees a miss, and hands its packet to the engine.
 *
 * This header is also compiled to BPF, so it uses no libc.
 */
#pragma once

#include <stdbool.h>

#include "net/engine/types.h"

#define INLINE static inline __attribute__((always_inline))
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
/* x86-64 keeps loads in order, and stores, so only the compiler needs telling. */
#define IN_ORDER() __asm__ volatile("" ::: "memory")

#define MOST_PORTS 1024
#define MOST_PEERS 16384
#define MOST_ENTRIES (UINT32_C(1) << 24) /* of one table, with those that hold its buckets */
#define PORT_NAME_SIZE 32
#define SHORT_NAME_SIZE 16
#define DIRECTIONS 2
#define TCP_STATES (UNSTIR_TCP_CLOSED + 1)
#define SECONDS(count) ((count)*UINT64_C(1000000000))

enum wire_constants {
    FAMILY_IPV4 = 2,
    FAMILY_IPV6 = 10,
    ETHERTYPE_IP4 = 0x0800,
    ETHERTYPE_ARP4 = 0x0806,
    ETHERTYPE_IP6 = 0x86dd,
    PROTOCOL_ICMP = 1,
    PROTOCOL_TCP = 6,
    PROTOCOL_UDP = 17,
    PROTOCOL_ICMP6 = 58,
    ICMP_ECHO_ANSWER = 0,
    ICMP_ECHO_QUESTION = 8,
    ICMP6_ECHO_QUESTION = 128,
    ICMP6_ECHO_ANSWER = 129,
    TCP_FIN = 0x01,
    TCP_SYN = 0x02,
    TCP_RST = 0x04,
    TCP_ACK = 0x10,
    MAC_SIZE = 6,
    ETHERNET_SIZE = 14,
    SHORTEST_FRAME = 60, /* a frame may be padded up to this */
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    UDP_SIZE = 8,
    ICMP_SIZE = 8,
    TCP_SIZE = 20,
    GENEVE_SIZE = 8,
    GENEVE_PORT = 6081,
    GENEVE_ETHERNET = 0x6558,
    OVERHEAD = IPV6_SIZE + UDP_SIZE + GENEVE_SIZE + ETHERNET_SIZE,
};

/* Integers at any address. Told so, clang's BPF target would move them a byte at a time. */
#ifdef __bpf__
#define ANYWHERE __attribute__((may_alias))
#else
#define ANYWHERE __attribute__((may_alias, aligned(1)))
#endif
typedef uint16_t ANYWHERE any16;
typedef uint32_t ANYWHERE any32;
typedef uint64_t ANYWHERE any64;

struct mac {
    uint8_t bytes[MAC_SIZE];
};

union address {
    uint8_t bytes[16];
    uint32_t words[4];
};

union flow_key {
    struct unstir_flow flow;
    uint64_t words[5];
};

enum delivery {
    TO_GUEST,
    TO_UNDERLAY,
    TO_LOCAL_PORT
};

/* What all the layers do to a flow, composed. The guest's end is the one that is translated. */
struct rewrite {
    union address address;
    uint16_t port;
    struct mac mac; /* the destination */
    uint32_t vni;
    uint32_t entropy; /* for the outer source port and flow label */
    uint16_t target;  /* a peer, or with TO_LOCAL_PORT a port */
    uint8_t delivery;
    bool translates;
};

/*
 * A port's table is an array of these. The first hold the buckets of its hash index. The rest come
 * in pairs, the two directions of one flow, so an entry's direction is the low bit of its index.
 */
struct uft_entry {
    union flow_key key;
    uint32_t next; /* in the bucket; 0 ends it */
    uint32_t version;
    uint64_t epoch;     /* 0 until a packet has crossed the layers in this direction */
    uint32_t tcp_state; /* of the pair, kept in its outbound entry */
    uint32_t unused;

    struct rewrite rewrite;
    uint64_t last_hit_ns, hits, bytes;
};
_Static_assert(sizeof(struct uft_entry) == 128, "what a hit only reads fills one cache line");
#define BUCKETS_PER_ENTRY (sizeof(struct uft_entry) / sizeof(uint32_t))

enum kernel_counter {
    KERNEL_HITS,
    KERNEL_BYTES,
    KERNEL_RESIZED,
    KERNEL_FAILED,
    HANDED_MISS,
    HANDED_OVERSIZE,
    HANDED_UNUSUAL,
    KERNEL_COUNTERS = 8,
};
#define COUNTER_STRIPES 8

enum capture_side {
    CAPTURE_GUEST,
    CAPTURE_NETWORK,
    CAPTURE_DROPS,
    CAPTURE_SIDES
};

struct shared_port {
    uint64_t epoch; /* 0 in a free slot */
    uint32_t vni, mtu;
    struct mac mac, gateway_mac;
    uint32_t bucket_shift;
    uint32_t ifindex, handoff_ifindex;
    uint32_t has_remote_peer; /* the device is a veth whose other end is in another namespace */
    uint32_t capture_ifindex[CAPTURE_SIDES];
    uint32_t unused[2];
    char name[PORT_NAME_SIZE];
    uint64_t padding[4];
    /* CPUs count in different cache lines. */
    uint64_t counters[COUNTER_STRIPES][DIRECTIONS][KERNEL_COUNTERS];
};
_Static_assert(sizeof(struct shared_port) % 64 == 0, "stripes are whole cache lines");

/* Another host. */
struct shared_peer {
    union address address;
    uint64_t next_hop;       /* a MAC address in the low six bytes */
    uint64_t next_hop_until; /* after this time, the kernel's neighbour table is asked */
    uint32_t path_mtu;       /* 0 unless a router has named one */
    uint32_t unused;
};

struct hash_key {
    uint32_t words[10];
};

#define DIRECTORY_SIZE (4 * MOST_PORTS)
#define HINTS 32768

struct shared_host {
    struct shared_port ports[MOST_PORTS];
    struct shared_peer peers[MOST_PEERS];
    uint16_t directory[DIRECTORY_SIZE]; /* a port's slot plus 1, by VNI and MAC, probed linearly */
    uint32_t hints[HINTS];              /* an entry's index, under the top of its hash */
    struct hash_key hash_key;
    union address address;
    struct mac underlay_mac;
    bool hands_off_all;
    bool underlay_is_down; /* the kernel would drop packets for it without a count */
    uint32_t underlay_mtu, underlay_ifindex, handoff_ifindex;
    uint64_t unclaimed; /* packets that the kernel's own tunnel device was left with */
    char pass_name[SHORT_NAME_SIZE];
    char tcp_state_names[TCP_STATES][SHORT_NAME_SIZE];
};

/* NH, as in UMAC: without the key, a guest cannot aim its flows at one bucket. */
INLINE uint32_t flow_hash(const struct hash_key *key, const union flow_key *flow)
{
    uint64_t sum = 0;
    for (unsigned i = 0; i < 5; i++)
        sum += (uint64_t)((uint32_t)flow->words[i] + key->words[2 * i]) *
               ((uint32_t)(flow->words[i] >> 32) + key->words[2 * i + 1]);
    return (uint32_t)((sum ^ sum >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

/*
 * A large table's buckets lie in thousands of pages, so each costs a miss in the TLB. The hints are
 * dense, and lead straight to the entries of the busy flows. Any of them may be wrong.
 */
INLINE uint32_t *hint_for(struct shared_host *host, uint32_t hash, uint32_t slot)
{
    return &host->hints[(hash + slot) % HINTS];
}

INLINE uint32_t hint_tag(uint32_t hash)
{
    return hash & ~(MOST_ENTRIES - 1);
}

INLINE bool flow_equal(const union flow_key *a, const union flow_key *b)
{
    return !((a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) |
             (a->words[2] ^ b->words[2]) | (a->words[3] ^ b->words[3]) |
             (a->words[4] ^ b->words[4]));
}

INLINE void copy_address(void *to, const void *from)
{
    ((any64 *)to)[0] = ((const any64 *)from)[0];
    ((any64 *)to)[1] = ((const any64 *)from)[1];
}

INLINE void flow_translate(union flow_key *key, unsigned direction, const struct rewrite *rewrite)
{
    if (direction == UNSTIR_OUT) {
        copy_address(key->flow.src, &rewrite->address);
        key->flow.src_port = rewrite->port;
    } else {
        copy_address(key->flow.dst, &rewrite->address);
        key->flow.dst_port = rewrite->port;
    }
}

INLINE uint64_t mac_number(const uint8_t *mac)
{
    return *(const any32 *)mac | (uint64_t) * (const any16 *)(mac + 4) << 32;
}

INLINE uint32_t directory_start(uint32_t vni, uint64_t mac)
{
    return (uint32_t)((mac ^ (uint64_t)vni << 40) * UINT64_C(0x9e3779b97f4a7c15) >> 40);
}

INLINE uint16_t outer_source_port(uint32_t entropy)
{
    return (uint16_t)(0xc000 | entropy >> 18);
}

INLINE uint32_t outer_first_word(uint32_t entropy)
{
    return UINT32_C(6) << 28 | (entropy & 0xfffff);
}

/* The largest IP packet of a guest that reaches that host. */
INLINE uint32_t overlay_mtu(const struct shared_host *host, const struct shared_peer *peer)
{
    uint32_t link = READ_ONCE(host->underlay_mtu), path = READ_ONCE(peer->path_mtu);
    return (path && path < link ? path : link) - OVERHEAD;
}

/* The state is that of the guest's end. A connection first seen in mid-stream is established. */
INLINE uint32_t tcp_next_state(uint32_t state, unsigned direction, uint8_t flags)
{
    bool is_out = direction == UNSTIR_OUT;
    uint8_t handshake = flags & (TCP_SYN | TCP_ACK);
    if (flags & TCP_RST)
        return UNSTIR_TCP_CLOSED;
    if (state == UNSTIR_TCP_NONE && handshake == TCP_SYN)
        return is_out ? UNSTIR_TCP_SYN_SENT : UNSTIR_TCP_LISTEN;
    if (state == UNSTIR_TCP_LISTEN && is_out && (flags & TCP_SYN))
        return UNSTIR_TCP_SYN_RECEIVED;
    if (state == UNSTIR_TCP_NONE ||
        ((state == UNSTIR_TCP_SYN_SENT || state == UNSTIR_TCP_SYN_RECEIVED) && !is_out &&
         (flags & TCP_ACK)))
        state = UNSTIR_TCP_ESTABLISHED;
    if (state == UNSTIR_TCP_LAST_ACK && !is_out && (flags & (TCP_ACK | TCP_FIN)) == TCP_ACK)
        return UNSTIR_TCP_CLOSED;
    if (!(flags & TCP_FIN))
        return state;
    if (state == UNSTIR_TCP_ESTABLISHED)
        return is_out ? UNSTIR_TCP_FIN_WAIT : UNSTIR_TCP_CLOSE_WAIT;
    if (state == UNSTIR_TCP_FIN_WAIT && !is_out)
        return UNSTIR_TCP_TIME_WAIT;
    return state == UNSTIR_TCP_CLOSE_WAIT && is_out ? UNSTIR_TCP_LAST_ACK : state;
}

#define SHORTEST_IDLE_LIMIT_NS SECONDS(5)

INLINE uint64_t idle_limit_ns(uint32_t tcp_state)
{
    if (tcp_state == UNSTIR_TCP_NONE)
        return SECONDS(60);
    if (tcp_state == UNSTIR_TCP_ESTABLISHED)
        return SECONDS(8000);
    bool is_closing = tcp_state > UNSTIR_TCP_ESTABLISHED && tcp_state != UNSTIR_TCP_CLOSED;
    return is_closing ? SECONDS(120) : SHORTEST_IDLE_LIMIT_NS;
}

/* Looks at the other direction's cache line only if this one has been quiet. */
INLINE bool flow_is_dead(const struct uft_entry *entry, const struct uft_entry *reverse,
                         uint32_t tcp_state, uint64_t now_ns)
{
    uint64_t limit = idle_limit_ns(tcp_state);
    return READ_ONCE(entry->last_hit_ns) + limit < now_ns &&
           READ_ONCE(reverse->last_hit_ns) + limit < now_ns;
}
