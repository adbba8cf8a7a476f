/* The tc programs' maps, and what they know of the packet in hand. */
#pragma once

#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>

#include "net/engine/shared.h"

#define MOST_ARGUMENTS 10

/* The verifier checks such a function once, and assumes nothing of its result, which a tail call
 * sets. */
#define GLOBAL __attribute__((noinline, weak))

/* One crossing of a port. A packet between two guests of one host makes two. */
struct leg {
    union flow_key before, after;
    union flow_key outbound; /* the flow as the guest sends it; set if the TCP state changed */
    struct rewrite rewrite;
    uint32_t slot, tcp_state, next_tcp_state;
    uint64_t epoch, last_hit_ns;
};

/* Not on the stack, since a caller of a function that tail-calls may have only 256 bytes of it. */
struct scratch {
    struct leg legs[DIRECTIONS];
    struct unstir_packet facts;
    uint32_t ip_size;
    uint32_t largest; /* the IP size of the packet, or of the largest segment of a large send */
    uint64_t arguments[MOST_ARGUMENTS];
};

#define ONE_VALUE(kind, flags, value_type)      \
    struct {                                    \
        __uint(type, kind);                     \
        __uint(map_flags, flags);               \
        __uint(max_entries, 1);                 \
        __uint(key_size, sizeof(uint32_t));     \
        __uint(value_size, sizeof(value_type)); \
    }

ONE_VALUE(BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, struct shared_host) unstir_host SEC(".maps");
ONE_VALUE(BPF_MAP_TYPE_PERCPU_ARRAY, 0, struct scratch) unstir_scratch SEC(".maps");

/* From the index of a port's device, or of the one that hands over its packets, to its slot. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 4 * MOST_PORTS);
    __type(key, uint32_t);
    __type(value, uint32_t);
} unstir_devices SEC(".maps");

/* Each port's UFT, by slot. The last is a spare: see fastpath_settle(). */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, MOST_PORTS + 1);
    __type(key, uint32_t);
    __array(values,
            ONE_VALUE(BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE | BPF_F_INNER_MAP, struct uft_entry));
} unstir_tables SEC(".maps");

INLINE void *element(void *map, uint32_t index)
{
    return bpf_map_lookup_elem(map, &index);
}

INLINE struct shared_port *port_at(struct shared_host *host, uint32_t slot)
{
    return &host->ports[slot % MOST_PORTS];
}
