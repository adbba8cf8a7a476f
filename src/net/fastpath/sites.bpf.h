/*
 * Fires probes as runtime/kernel_sites.h lays down. They fire only once the packet is sure to be
 * served here; one that is handed over fires them in user space. So each packet fires them once.
 */
#pragma once

#include "net/fastpath/maps.bpf.h"
#include "net/fastpath/sites.h"

ONE_VALUE(BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, struct kernel_sites) dtrace_sites SEC(".maps");

#define TRACER(number)                                                            \
    ONE_VALUE(BPF_MAP_TYPE_PROG_ARRAY, 0, uint32_t) tracer_##number SEC(".maps"); \
    GLOBAL int call_tracer_##number(struct __sk_buff *skb)                        \
    {                                                                             \
        bpf_tail_call(skb, &tracer_##number, 0);                                  \
        return 1;                                                                 \
    }
TRACER(0)
TRACER(1)
TRACER(2)
TRACER(3)
_Static_assert(KERNEL_SITE_TRACERS == 4, "each tracer has an array and a function");

INLINE uint64_t number_of(const void *pointer)
{
    uint64_t number = (uint64_t)pointer;
    __asm__ volatile("%0 = le64 %0" : "+r"(number));
    return number;
}

INLINE uint64_t tokens_of(const struct kernel_sites *sites, enum site site)
{
    const volatile any64 *tokens = (const any64 *)sites->sites[site].tokens;
    return tokens[0] | tokens[1];
}

INLINE bool is_watched(const struct kernel_sites *sites)
{
    uint64_t tokens = 0;
#pragma unroll
    for (enum site site = 0; site < SITES; site++)
        tokens |= tokens_of(sites, site);
    return tokens;
}

INLINE void call_tracer(struct __sk_buff *skb, struct kernel_site *site, unsigned tracer,
                        uint64_t arguments, int call(struct __sk_buff *))
{
    uint32_t token = READ_ONCE(site->tokens[tracer]);
    if (!token)
        return;
    skb->cb[KERNEL_SITE_ARGUMENTS_LOW] = (uint32_t)arguments;
    skb->cb[KERNEL_SITE_ARGUMENTS_HIGH] = (uint32_t)(arguments >> 32);
    skb->cb[KERNEL_SITE_COOKIE] = READ_ONCE(site->cookies[tracer]);
    if (call(skb))
        __sync_val_compare_and_swap(&site->tokens[tracer], token, 0);
}

GLOBAL int fire(struct __sk_buff *skb, uint32_t index)
{
    struct kernel_sites *sites = element(&dtrace_sites, 0);
    struct scratch *scratch = element(&unstir_scratch, 0);
    if (!sites || !scratch)
        return 0;
    struct kernel_site *site = &sites->sites[index % MOST_KERNEL_SITES];
    uint64_t arguments = number_of(scratch->arguments);
    call_tracer(skb, site, 0, arguments, call_tracer_0);
    call_tracer(skb, site, 1, arguments, call_tracer_1);
    call_tracer(skb, site, 2, arguments, call_tracer_2);
    call_tracer(skb, site, 3, arguments, call_tracer_3);
    return 0;
}

#define FIRE_SITE(site, ...)                                                                  \
    do {                                                                                      \
        if (tokens_of(sites, site)) {                                                         \
            const uint64_t values[] = { __VA_ARGS__ };                                        \
            _Pragma("unroll") for (unsigned i = 0; i < sizeof(values) / sizeof(*values); i++) \
                scratch->arguments[i] = values[i];                                            \
            fire(skb, site);                                                                  \
        }                                                                                     \
    } while (0)

INLINE uint64_t state_name(const struct shared_host *host, uint32_t state)
{
    return number_of(host->tcp_state_names) + (uint64_t)state * SHORT_NAME_SIZE;
}

/* Fires what the engine would have fired for this leg, in the same order. */
GLOBAL int announce(struct __sk_buff *skb, uint32_t direction)
{
    const struct kernel_sites *sites = element(&dtrace_sites, 0);
    struct scratch *scratch = element(&unstir_scratch, 0);
    struct shared_host *host = element(&unstir_host, 0);
    if (!sites || !scratch || !host)
        return 0;
    const struct leg *leg = &scratch->legs[direction % DIRECTIONS];
    uint64_t port = number_of(port_at(host, leg->slot)->name);
    FIRE_SITE(SITE_ENTRY, direction, port, number_of(&leg->before), leg->epoch,
              number_of(&scratch->facts));
    FIRE_SITE(SITE_HIT, direction, port, number_of(&leg->before), leg->epoch, leg->last_hit_ns);
    if (leg->tcp_state != leg->next_tcp_state)
        FIRE_SITE(SITE_TCP_STATE, port, number_of(&leg->outbound), leg->tcp_state,
                  leg->next_tcp_state, state_name(host, leg->tcp_state),
                  state_name(host, leg->next_tcp_state));
    FIRE_SITE(SITE_RETURN, direction, port, number_of(&leg->before), number_of(&leg->after),
              leg->epoch, number_of(&scratch->facts), 0, UNSTIR_PASS, UNSTIR_PATH_KERNEL,
              number_of(host->pass_name));
    if (leg->rewrite.delivery == TO_LOCAL_PORT)
        FIRE_SITE(SITE_LOOPBACK, number_of(&scratch->facts), number_of(&leg->after), port,
                  number_of(port_at(host, leg->rewrite.target)->name));
    return 0;
}
