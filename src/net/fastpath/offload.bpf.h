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
const volatile bool sees_offloads SEC(".rodata.offloads");

/* Whether a checksum that is left to do will go in its own field, or past the headers. */
INLINE bool has_usual_checksum(struct __sk_buff *skb, const struct unstir_packet *facts,
                               const struct unstir_flow *flow)
{
    if (!sees_offloads)
        return true;
    const struct sk_buff *inside = bpf_cast_to_kern_ctx(skb);
    /* NOLINTNEXTLINE(clang-analyzer-core.*): the macro covers every size that a field can have */
    if (BPF_CORE_READ_BITFIELD(inside, ip_summed) != CHECKSUM_PARTIAL)
        return true;
    int field = inside->csum_start + inside->csum_offset - inside->mac_header;
    int transport = ETHERNET_SIZE + (flow->family == FAMILY_IPV4 ? IPV4_SIZE : IPV6_SIZE);
    return field == transport + (flow->protocol == PROTOCOL_TCP ? 16 : 6) ||
           field >= facts->header_length;
}
