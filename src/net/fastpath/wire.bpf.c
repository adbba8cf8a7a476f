/* Makes the lab's wire strict. A bare veth passes any large send, and 4 bytes more than its MTU. */
#include <linux/bpf.h>
#include <linux/pkt_cls.h>

#include <bpf/bpf_helpers.h>

char licence_name[] SEC("license") = "Dual MIT/GPL";

SEC("tc")
int unstir_wire(struct __sk_buff *skb)
{
    __u32 mtu = 0;
    long verdict = bpf_check_mtu(skb, 0, &mtu, 0, skb->gso_size ? BPF_MTU_CHK_SEGS : 0);
    return verdict > 0 ? TC_ACT_SHOT : TC_ACT_UNSPEC;
}
