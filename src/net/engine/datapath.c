/* One packet's way through a port: decide, check its size, rewrite it and send it on. */
#include "net/engine/layers.h"

#include "net/engine/bytes.h"
#include "net/engine/probes.h"
#include "net/engine/sizes.h"

#define FRAGMENT_PATIENCE_NS SECONDS(5)
#define ICMP_INTERVAL_NS NS_PER_MS
#define ICMP_BURST 50
#define ADVERTISEMENT_INTERVAL_NS SECONDS(600)
#define MOST_SEGMENTS 2048

static const struct offload no_offload;

struct passage {
    struct engine *engine;
    struct port *port;
    unsigned direction;
    struct packet *packet;
    enum unstir_path path;
    struct verdict verdict;
    const struct unstir_flow *untranslated; /* NULL until the packet is translated */
    const struct unstir_packet *hairpin;
};

static void process(struct engine *engine, struct port *port, unsigned direction,
                    struct packet *packet);

static void capture(const struct engine *engine, const struct port *port, enum capture_side side,
                    const uint8_t *frame, size_t length)
{
    if (port ? port->shared->capture_ifindex[side] : engine->captures_strays)
        engine->hooks.capture(engine->hooks.context, port ? port->slot : UNDERLAY, side, frame,
                              length);
}

static const char *name_of(const struct port *port)
{
    return port ? port->shared->name : "";
}

/* `port` is NULL for a packet from the underlay that belongs to none. */
static void count_drop(struct engine *engine, struct port *port, unsigned direction,
                       const struct packet *packet, enum unstir_reason reason)
{
    (port ? &port->counters[direction] : &engine->strays)->drops[reason]++;
    FIRE(PACKET_DROP, direction, name_of(port), &packet->datagram.key.flow, &packet->facts, reason,
         reason_names[reason]);
    capture(engine, port, CAPTURE_DROPS, packet->frame, packet->facts.length);
}

static void count_packet(struct counters *counters, const struct packet *packet)
{
    counters->counts[COUNT_PACKETS]++;
    counters->counts[COUNT_BYTES] += packet->facts.length;
}

static void reject_malformed(struct engine *engine, struct port *port, unsigned direction,
                             const struct packet *packet, enum unstir_reason reason)
{
    count_packet(port ? &port->counters[direction] : &engine->strays, packet);
    FIRE(BAD_PACKET, name_of(port), direction, &packet->facts, reason, packet->facts.length,
         reason_names[reason]);
    count_drop(engine, port, direction, packet, reason);
}

static void count(const struct passage *passage, enum counter counter)
{
    passage->port->counters[passage->direction].counts[counter]++;
}

static void refuse(struct passage *passage, enum unstir_reason reason)
{
    passage->verdict.result = UNSTIR_DROP;
    passage->verdict.reason = reason;
}

static void touch_flow(const struct passage *passage, uint32_t flow)
{
    struct uft_entry *pair = &passage->port->flows.entries[flow];
    WRITE_ONCE(pair[passage->direction].last_hit_ns, passage->engine->now_ns);
    if (pair->key.flow.protocol != PROTOCOL_TCP)
        return;
    uint32_t state, next;
    do {
        state = READ_ONCE(pair->tcp_state);
        next = tcp_next_state(state, passage->direction, passage->packet->facts.tcp_flags);
    } while (next != state && !__sync_bool_compare_and_swap(&pair->tcp_state, state, next));
    if (next != state)
        FIRE(TCP_FLOW_STATE, passage->port->shared->name, &pair->key.flow, state, next,
             tcp_state_names[state], tcp_state_names[next]);
}

/* The gateway's rules about MAC addresses, which are not in a flow's key. */
static bool has_usual_macs(const struct passage *passage)
{
    const struct shared_port *port = passage->port->shared;
    const uint8_t *frame = passage->packet->frame;
    return passage->direction == UNSTIR_IN ||
           (mac_number(frame) == mac_number(port->gateway_mac.bytes) &&
            mac_number(frame + MAC_SIZE) == mac_number(port->mac.bytes));
}

/* Tries the hint first, as the tc program does. */
static uint32_t find_flow(const struct passage *passage)
{
    const struct port *port = passage->port;
    const struct flow_table *flows = &port->flows;
    const union flow_key *key = &passage->packet->datagram.key;
    uint32_t hash = flow_hash(flows->hash_key, key);
    uint32_t *hint = hint_for(passage->engine->shared, hash, (uint32_t)port->slot);
    uint32_t at = READ_ONCE(*hint) ^ hint_tag(hash);
    if (at >= flows->first && at < flows->untouched && at % DIRECTIONS == passage->direction &&
        flows->entries[at].epoch && flow_equal(&flows->entries[at].key, key))
        return at - passage->direction;
    uint32_t flow = flow_search(flows, passage->direction, key, hash);
    if (flow)
        WRITE_ONCE(*hint, (flow + passage->direction) | hint_tag(hash));
    return flow;
}

/* Out of line, or the search before it would spill its registers for the sake of the probe. */
__attribute__((noinline)) static void serve_hit(struct passage *passage, uint32_t flow)
{
    struct uft_entry *entry = &passage->port->flows.entries[flow + passage->direction];
    FIRE(UFT_HIT, passage->direction, passage->port->shared->name, &entry->key.flow, entry->epoch,
         entry->last_hit_ns);
    __sync_fetch_and_add(&entry->hits, 1);
    __sync_fetch_and_add(&entry->bytes, passage->packet->facts.length);
    count(passage, COUNT_HITS);
    passage->path = UNSTIR_PATH_UFT;
    passage->verdict.rewrite = entry->rewrite;
    touch_flow(passage, flow);
}

static bool try_uft(struct passage *passage)
{
    struct port *port = passage->port;
    const struct packet *packet = passage->packet;
    uint32_t flow = find_flow(passage);
    if (!flow || !has_usual_macs(passage))
        return false;
    struct uft_entry *entry = &port->flows.entries[flow + passage->direction];
    if (entry->epoch != port->shared->epoch) {
        if (entry->epoch)
            FIRE(UFT_INVALIDATE, passage->direction, port->shared->name, &entry->key.flow,
                 entry->epoch);
        WRITE_ONCE(entry->epoch, 0);
        return false;
    }
    /* A SYN may start a new connection, and with it new state in the layers. */
    if (is_opening(packet) || flow_has_died(&port->flows, flow, passage->engine->now_ns))
        return false;
    serve_hit(passage, flow);
    return true;
}

static void take_slow_path(struct passage *passage)
{
    struct walk walk = { passage->engine, passage->port };
    const struct packet *packet = passage->packet;
    walk_layers(&walk, passage->direction, packet, dhcp_type(&packet->datagram));
    uint32_t flow =
        walk.verdict.result == UNSTIR_PASS && walk.is_recordable ? walk_record(&walk) : 0;
    if (flow)
        touch_flow(passage, flow);
    passage->verdict = walk.verdict;
    if (walk.verdict.rewrite.delivery == TO_UNDERLAY)
        passage->engine->peers[walk.verdict.rewrite.target].is_active = true;
}

/* A later fragment goes where the first went. It may not overwrite the header that was judged. */
static void follow_train(struct passage *passage)
{
    struct port *port = passage->port;
    const struct datagram *datagram = &passage->packet->datagram;
    union flow_key key = datagram->key;
    key.flow.src_port = (uint16_t)datagram->fragment_id;
    key.flow.dst_port = (uint16_t)(datagram->fragment_id >> 16);
    key.flow.icmp_type = key.flow.icmp_code = (uint8_t)passage->direction;
    struct fragment_train *train =
        &port->trains[flow_hash(port->flows.hash_key, &key) % FRAGMENT_TRAINS];
    uint64_t now_ns = passage->engine->now_ns;
    if (!datagram->fragment_offset)
        *train = (struct fragment_train){ key, port->shared->epoch, now_ns + FRAGMENT_PATIENCE_NS,
                                          passage->verdict.rewrite,
                                          datagram->payload - datagram->transport };
    else if (!has_usual_macs(passage))
        refuse(passage, UNSTIR_REASON_SPOOFED);
    else if (!flow_equal(&train->key, &key) || train->epoch != port->shared->epoch ||
             train->until_ns < now_ns)
        refuse(passage, UNSTIR_REASON_ORPHAN_FRAGMENT);
    else if (datagram->fragment_offset < train->header_size)
        refuse(passage, UNSTIR_REASON_BAD_FRAGMENT);
    else
        passage->verdict.rewrite = train->rewrite;
}

static void decide(struct passage *passage)
{
    const struct datagram *datagram = &passage->packet->datagram;
    if (!datagram->fragment_offset && !try_uft(passage))
        take_slow_path(passage);
    if (datagram->is_fragment && passage->verdict.result == UNSTIR_PASS)
        follow_train(passage);
}

static void send_frame(const struct passage *passage, int slot, const uint8_t *frame, size_t length)
{
    struct engine *engine = passage->engine;
    capture(engine, passage->port, slot == UNDERLAY ? CAPTURE_NETWORK : CAPTURE_GUEST, frame,
            length);
    if (!engine->hooks.send(engine->hooks.context, slot, frame, length))
        count_drop(engine, passage->port, passage->direction, passage->packet,
                   UNSTIR_REASON_SEND_FAILED);
}

static void deliver(void *context, uint8_t *frame, size_t length)
{
    const struct passage *passage = context;
    const struct rewrite *rewrite = &passage->verdict.rewrite;
    memcpy(frame, &rewrite->mac, MAC_SIZE);
    if (rewrite->delivery == TO_GUEST) {
        memcpy(frame + MAC_SIZE, &passage->port->shared->gateway_mac, MAC_SIZE);
        send_frame(passage, passage->port->slot, frame, length);
    } else {
        send_frame(passage, UNDERLAY, tunnel_wrap(frame, length, passage->engine->shared, rewrite),
                   OVERHEAD + length);
    }
}

static void loop_back(const struct passage *passage)
{
    struct engine *engine = passage->engine;
    struct packet *packet = passage->packet;
    struct port *neighbour = engine->ports[passage->verdict.rewrite.target];
    memcpy(packet->frame, &passage->verdict.rewrite.mac, MAC_SIZE);
    FIRE(GUEST_LOOPBACK, &packet->facts, &packet->datagram.key.flow, passage->port->shared->name,
         neighbour->shared->name);
    capture(engine, passage->port, CAPTURE_NETWORK, packet->frame, packet->facts.length);
    capture(engine, neighbour, CAPTURE_NETWORK, packet->frame, packet->facts.length);
    process(engine, neighbour, UNSTIR_IN, packet);
}

static void forward(struct passage *passage, enum fit fit, uint32_t limit)
{
    struct packet *packet = passage->packet;
    struct piece_taker taker = { deliver, passage, passage->engine->piece + HEADROOM };
    if (passage->verdict.rewrite.delivery == TO_LOCAL_PORT) {
        loop_back(passage);
    } else if (fit == FIT_WHOLE) {
        deliver(passage, packet->frame, packet->facts.length);
    } else if (fit == FIT_FRAGMENTS) {
        count(passage, COUNT_FRAGMENTED);
        cut_fragments(packet, limit, taker);
    } else {
        uint32_t segment_size = packet->facts.segment_size;
        if (!segment_size || packet->datagram.payload + segment_size > limit)
            count(passage, COUNT_CUT);
        cut_segments(packet, limit, taker);
    }
}

static bool may_send_error(const struct passage *passage)
{
    uint64_t *spent_until_ns = &passage->port->icmp_spent_until_ns[passage->direction];
    uint64_t now_ns = passage->engine->now_ns;
    bool may = *spent_until_ns < now_ns + ICMP_BURST * ICMP_INTERVAL_NS;
    if (may)
        *spent_until_ns = MAX(*spent_until_ns, now_ns) + ICMP_INTERVAL_NS;
    count(passage, may ? COUNT_ICMP_SENT : COUNT_ICMP_WITHHELD);
    return may;
}

/* An inbound packet's error is sent as the guest would send it, so that NAT and routes apply. */
static void report_too_big(const struct passage *passage, uint32_t limit)
{
    struct engine *engine = passage->engine;
    const struct port_config *config = passage->port->config;
    const struct unstir_flow *flow = &passage->packet->datagram.key.flow;
    const struct question question = { config, passage->packet, limit };
    const struct prefix *gateway = &config->gateway[family_index(flow->family)];
    uint8_t *frame = engine->reply + HEADROOM;
    if (passage->direction == UNSTIR_IN && passage->verdict.rewrite.translates)
        packet_translate(passage->packet, UNSTIR_IN, &passage->verdict.rewrite);
    struct prefix receiver = prefix_of(flow->family, flow->dst);
    if (passage->direction == UNSTIR_OUT) {
        size_t length = too_big_error(&question, gateway->family ? gateway : &receiver, frame);
        send_frame(passage, passage->port->slot, frame, length);
        return;
    }
    size_t length = too_big_error(&question, &receiver, frame);
    put_bytes(put_bytes(frame, &config->gateway_mac, MAC_SIZE), &config->mac, MAC_SIZE);
    struct packet error;
    if (!packet_parse(&error, frame, length, &no_offload) && error.has_quote)
        process(engine, passage->port, UNSTIR_OUT, &error);
}

static void clamp(const struct passage *passage, uint32_t limit)
{
    const struct port_config *config = passage->port->config;
    struct packet *packet = passage->packet;
    if ((packet->facts.tcp_flags & TCP_SYN) && config->clamps_mss && !config->drops_oversize) {
        if (clamp_mss(packet, packet->is_from_underlay ? fitting_mtu(passage->engine, passage->port)
                                                       : MIN(limit, config->mtu)))
            count(passage, COUNT_CLAMPED);
    }
}

static const struct unstir_packet *answer(struct passage *passage, struct packet *reply)
{
    struct engine *engine = passage->engine;
    const struct question question = { passage->port->config, passage->packet,
                                       announced_mtu(engine, passage->port) };
    uint8_t *frame = engine->reply + HEADROOM;
    size_t length = passage->verdict.respond(&question, frame);
    if (!length || packet_parse(reply, frame, length, &no_offload)) {
        refuse(passage, UNSTIR_REASON_NOT_FOR_GATEWAY);
        return NULL;
    }
    count(passage, COUNT_HAIRPINS);
    return &reply->facts;
}

/* Out of line, so that its ten arguments hold no registers while the probe is off. */
__attribute__((cold, noinline)) static void announce_return(const struct passage *passage)
{
    const struct shared_port *port = passage->port->shared;
    const struct unstir_flow *flow = &passage->packet->datagram.key.flow;
    enum unstir_result result = passage->verdict.result;
    UNSTIR_PORT_PROCESS_RETURN(passage->direction, port->name,
                               passage->untranslated ? passage->untranslated : flow, flow,
                               port->epoch, &passage->packet->facts, passage->hairpin, result,
                               passage->path, result_names[result]);
}

static void process(struct engine *engine, struct port *port, unsigned direction,
                    struct packet *packet)
{
    struct passage passage = { engine, port, direction, packet };
    const struct verdict *verdict = &passage.verdict;
    count_packet(&port->counters[direction], packet);
    FIRE(PORT_PROCESS_ENTRY, direction, port->shared->name, &packet->datagram.key.flow,
         port->shared->epoch, &packet->facts);
    decide(&passage);

    struct packet reply;
    struct unstir_flow untranslated;
    enum fit fit = FIT_WHOLE;
    uint32_t limit = 0;
    if (verdict->result == UNSTIR_HAIRPIN) {
        passage.hairpin = answer(&passage, &reply);
    } else if (verdict->result == UNSTIR_PASS) {
        limit = size_limit(engine, port, &verdict->rewrite);
        fit = size_judge(packet, limit, port->config->drops_oversize);
        if (fit >= FIT_REFUSE)
            refuse(&passage, UNSTIR_REASON_TOO_BIG);
        else
            clamp(&passage, limit);
    }
    if (verdict->result == UNSTIR_PASS && verdict->rewrite.translates) {
        untranslated = packet->datagram.key.flow;
        passage.untranslated = &untranslated;
        packet_translate(packet, direction, &verdict->rewrite);
    }
    if (IS_ON(PORT_PROCESS_RETURN))
        announce_return(&passage);

    if (verdict->result == UNSTIR_PASS) {
        forward(&passage, fit, limit);
    } else if (passage.hairpin) {
        send_frame(&passage, port->slot, engine->reply + HEADROOM, passage.hairpin->length);
    } else {
        count_drop(engine, port, direction, packet, verdict->reason);
        if (fit == FIT_REFUSE && may_send_error(&passage))
            report_too_big(&passage, limit);
    }
}

static void take_frame(struct engine *engine, struct port *port, unsigned direction, uint8_t *frame,
                       size_t length, const struct offload *offload)
{
    struct packet packet;
    enum unstir_reason reason = packet_parse(&packet, frame, length, offload);
    if (!reason && offload->segment_size && length / offload->segment_size > MOST_SEGMENTS)
        reason = UNSTIR_REASON_BAD_OFFLOAD;
    packet.is_from_underlay = direction == UNSTIR_IN;
    if (reason)
        reject_malformed(engine, port, direction, &packet, reason);
    else
        process(engine, port, direction, &packet);
}

void engine_from_guest(struct engine *engine, int slot, uint8_t *frame, size_t length,
                       const struct offload *offload, uint64_t now_ns)
{
    engine->now_ns = now_ns;
    capture(engine, engine->ports[slot], CAPTURE_GUEST, frame, length);
    take_frame(engine, engine->ports[slot], UNSTIR_OUT, frame, length, offload);
}

void engine_from_underlay(struct engine *engine, uint8_t *frame, size_t length, uint64_t now_ns)
{
    engine->now_ns = now_ns;
    uint8_t *ip = frame + ETHERNET_SIZE;
    struct tunnel tunnel;
    enum unstir_reason reason = length < ETHERNET_SIZE
                                    ? UNSTIR_REASON_TRUNCATED
                                    : tunnel_parse(&tunnel, ip, length - ETHERNET_SIZE);
    if (!reason && ETHERNET_SIZE + tunnel.size > length)
        reason = UNSTIR_REASON_TRUNCATED;
    struct port *port = reason ? NULL : engine_port_at(engine, tunnel.vni, ip + tunnel.inner);
    if (port) {
        capture(engine, port, CAPTURE_NETWORK, frame, length);
        take_frame(engine, port, UNSTIR_IN, ip + tunnel.inner, tunnel.size - tunnel.inner,
                   &no_offload);
        return;
    }
    struct packet stray = { .frame = frame, .facts.length = (uint32_t)length };
    if (reason) {
        reject_malformed(engine, NULL, UNSTIR_IN, &stray, reason);
        return;
    }
    (void)packet_parse(&stray, ip + tunnel.inner, tunnel.size - tunnel.inner, &no_offload);
    count_packet(&engine->strays, &stray);
    count_drop(engine, NULL, UNSTIR_IN, &stray, UNSTIR_REASON_NO_PORT);
}

void port_advertise(struct engine *engine, struct port *port, uint64_t now_ns)
{
    const struct question question = { port->config, NULL, announced_mtu(engine, port) };
    if (question.mtu == port->advertised_mtu && now_ns < port->next_advertisement_ns)
        return;
    /* The guest of a new port asks. */
    if (port->advertised_mtu && port->config->address[family_index(FAMILY_IPV6)].family) {
        uint8_t *frame = engine->reply + HEADROOM;
        struct packet packet;
        (void)packet_parse(&packet, frame, router_advertisement(&question, frame), &no_offload);
        send_frame(&(struct passage){ engine, port, UNSTIR_IN, &packet }, port->slot, frame,
                   packet.facts.length);
    }
    port->advertised_mtu = question.mtu;
    port->next_advertisement_ns = now_ns + ADVERTISEMENT_INTERVAL_NS;
}
