/*
 * A guest says where the network card is to write a checksum, and that happens after the lookup. If
 * it named a port's place, the packet that left would not be the one that was judged.
 */
#pragma once

#include "net/fastpath/maps.bpf.h"

#include <bpf/bpf_core_read.h>

#define CHECKSUM_PARTIAL 3

struct sk_buff {
    uint8_t ip_summed : 2;
    uint16_t csum_start, csum_offset, mac_header;
} __attribute__((preserve_access_index));

/* Since Linux 6.2. The verifier turns the call into a move. */
extern void *bpf_cast_to_kern_ctx(void *context) __ksym __weak;

/* Set by the loader if that function exists. */
const volatile bool can_cast SEC(".rodata.offloads");

/* Gives the offset in the frame of a checksum that is left to do, if there is one. */
INLINE bool find_checksum(struct __sk_buff *skb, int *field)
{
    /* NOLINTBEGIN(clang-analyzer-core.*): the macros cover every size that a field can have */
    if (can_cast) {
        const struct sk_buff *inside = bpf_cast_to_kern_ctx(skb);
        *field = inside->csum_start + inside->csum_offset - inside->mac_header;
        return BPF_CORE_READ_BITFIELD(inside, ip_summed) == CHECKSUM_PARTIAL;
    }
    /* The context is the kernel's sk_buff, so a helper can read it, at the cost of a call each. */
    const struct sk_buff *inside = (const void *)skb;
    if (BPF_CORE_READ_BITFIELD_PROBED(inside, ip_summed) != CHECKSUM_PARTIAL)
        return false;
    *field = BPF_CORE_READ(inside, csum_start) + BPF_CORE_READ(inside, csum_offset) -
             BPF_CORE_READ(inside, mac_header);
    return true;
    /* NOLINTEND(clang-analyzer-core.*) */
}

/* Whether a checksum that is left to do will go in its own field, or past the headers. */
INLINE bool has_usual_checksum(struct __sk_buff *skb, const struct unstir_packet *facts,
                               const struct unstir_flow *flow)
{
    int field = 0;
    if (!find_checksum(skb, &field))
        return true;
    int transport = ETHERNET_SIZE + (flow->family == FAMILY_IPV4 ? IPV4_SIZE : IPV6_SIZE);
    return field == transport + (flow->protocol == PROTOCOL_TCP ? 16 : 6) ||
           field >= facts->header_length;
}
