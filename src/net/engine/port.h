/* What the engine keeps, for the files that work on it or report it. */
#pragma once

#include "net/engine/engine.h"
#include "net/engine/flows.h"
#include "net/engine/rules.h"

#define FRAGMENT_TRAINS 512

enum counter {
    COUNT_PACKETS, /* those that user space saw; the kernel counts its own */
    COUNT_BYTES,
    COUNT_HITS,
    COUNT_HAIRPINS,
    COUNT_CUT,
    COUNT_FRAGMENTED,
    COUNT_CLAMPED,
    COUNT_ICMP_SENT,
    COUNT_ICMP_WITHHELD,
    COUNTERS,
};

struct counters {
    uint64_t counts[COUNTERS], drops[REASONS];
};

/* What the first fragment of a packet was allowed, for the later ones, which have no ports. */
struct fragment_train {
    union flow_key key;
    uint64_t epoch, until_ns;
    struct rewrite rewrite;
    uint32_t header_size;
};

struct port {
    int slot;
    const struct port_config *config;
    struct shared_port *shared;
    struct ruleset *rules;
    struct flow_table flows;
    struct counters counters[DIRECTIONS];
    uint64_t queue_drops; /* by the device through which the kernel hands packets over */
    uint32_t next_nat_port;
    uint64_t icmp_spent_until_ns[DIRECTIONS];
    uint64_t next_advertisement_ns;
    uint32_t advertised_mtu;
    struct fragment_train trains[FRAGMENT_TRAINS];
};

struct peer {
    bool is_configured;
    bool is_active; /* a packet has been sent to it */
    uint64_t path_mtu_until_ns;
};

struct engine {
    struct shared_host *shared;
    struct engine_hooks hooks;
    struct hash_key entropy_key;
    struct config *config;
    uint64_t now_ns;
    struct port *ports[MOST_PORTS];
    struct peer peers[MOST_PEERS];
    uint32_t peer_end;          /* no peer is at or past this index */
    struct table peers_by_host; /* to the peer's place in `shared` */
    struct counters strays;     /* packets from the underlay that reached no port */
    uint64_t queue_drops, too_big_believed, too_big_ignored;
    bool captures_strays;
    uint8_t reply[HEADROOM + LARGEST_FRAME], piece[HEADROOM + LARGEST_FRAME];
};

/* NULL if there is none. */
struct port *engine_port_at(const struct engine *engine, uint32_t vni, const uint8_t *mac);

/* The largest IP packet that may go on from this port under that rewrite. */
static inline uint32_t size_limit(const struct engine *engine, const struct port *port,
                                  const struct rewrite *rewrite)
{
    if (rewrite->delivery == TO_UNDERLAY)
        return overlay_mtu(engine->shared, &engine->shared->peers[rewrite->target]);
    return rewrite->delivery == TO_GUEST ? port->shared->mtu : UINT32_MAX;
}

/* The guest's MTU, or less if that does not fit the underlay. */
static inline uint32_t fitting_mtu(const struct engine *engine, const struct port *port)
{
    return MIN(port->config->mtu, engine->shared->underlay_mtu - OVERHEAD);
}

/* The MTU that DHCP and router advertisements give. */
static inline uint32_t announced_mtu(const struct engine *engine, const struct port *port)
{
    return port->config->drops_oversize ? port->config->mtu : fitting_mtu(engine, port);
}

/* Advertises the router unasked, now and then, and when the MTU has changed. */
void port_advertise(struct engine *engine, struct port *port, uint64_t now_ns);
