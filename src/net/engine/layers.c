#include "net/engine/layers.h"

#include <string.h>

#include "net/engine/probes.h"

#define MOST_NAT_TRIES 1024

static void drop(struct walk *walk, enum unstir_reason reason)
{
    walk->verdict.result = UNSTIR_DROP;
    walk->verdict.reason = reason;
}

static void show(const struct walk *walk, enum layer_id layer, enum step step,
                 const struct rule *rule)
{
    if (walk->observer)
        walk->observer->see(walk->observer->context, layer, step, rule);
}

static struct rule *first_match(const struct port *port, enum layer_id layer,
                                const struct subject *subject)
{
    struct rule *rule = port->rules->lists[layer][subject->direction].rules.items;
    while (rule->match && !match_holds(rule->match, subject))
        rule++;
    return rule;
}

static const union flow_key *known_key(const struct walk *walk, unsigned direction)
{
    return &walk->port->flows.entries[walk->known + direction].key;
}

static uint32_t peer_vni(const struct walk *walk, const struct subject *subject)
{
    const struct network_config *network = walk->port->config->network;
    const struct unstir_flow *flow = &subject->key.flow;
    const uint8_t *peer = subject->direction == UNSTIR_OUT ? flow->dst : flow->src;
    const struct mapping_config *mapping = mappings_find(&network->guests, flow->family, peer);
    if (!mapping)
        mapping = mappings_find(&network->boundaries, flow->family, peer);
    return mapping ? mapping->vni : NO_VNI;
}

/* The packet that opened the known flow, as it would come to that layer now. */
static struct subject opener(const struct walk *walk, enum layer_id layer, unsigned direction)
{
    struct subject subject = walk->subject;
    subject.key = *known_key(walk, direction);
    if (layer == FIREWALL && direction == UNSTIR_IN)
        subject.key = flow_reverse(known_key(walk, UNSTIR_OUT));
    if (direction != subject.direction) {
        subject.direction = (enum unstir_direction)direction;
        subject.src_mac = walk->subject.dst_mac;
        subject.dst_mac = walk->subject.src_mac;
        subject.target = layer == NAT ? TARGET_INTERNET : TARGET_NONE;
    }
    subject.peer_vni = peer_vni(walk, &subject);
    return subject;
}

static bool firewall_state_holds(struct walk *walk)
{
    struct layer_state *state = &walk->firewall;
    if (!state->status)
        return false;
    /* If NAT has changed, this is no longer the guest's flow that the state was for. */
    union flow_key reverse = flow_reverse(&walk->tracked);
    if (walk->subject.direction == UNSTIR_IN &&
        !flow_equal(&reverse, known_key(walk, UNSTIR_OUT))) {
        *state = (struct layer_state){ 0 };
        return false;
    }
    if (state->epoch != walk->port->shared->epoch) {
        struct subject subject = opener(walk, FIREWALL, state->opened_by);
        enum action action = first_match(walk->port, FIREWALL, &subject)->action;
        state->status = action == ACTION_ALLOW_WITH_STATE ? STATE_HELD : STATE_LAPSED;
        state->epoch = walk->port->shared->epoch;
    }
    show(walk, FIREWALL, state->status == STATE_HELD ? STEP_BY_STATE : STEP_STATE_LAPSED, NULL);
    return state->status == STATE_HELD;
}

static void hold(struct walk *walk, struct layer_state *state)
{
    *state = (struct layer_state){ walk->port->shared->epoch, STATE_HELD,
                                   (uint8_t)walk->subject.direction };
}

static uint16_t guest_port(const union flow_key *key, unsigned direction)
{
    return direction == UNSTIR_OUT ? key->flow.src_port : key->flow.dst_port;
}

static void translate(struct walk *walk, const uint8_t *address, uint16_t port)
{
    unsigned direction = walk->subject.direction;
    struct rewrite *rewrite = &walk->verdict.rewrite;
    rewrite->translates = true;
    memcpy(&rewrite->address, address, sizeof(rewrite->address));
    /* An ICMP error has no port of its own. */
    rewrite->port = flow_equal(&walk->subject.key, &walk->tracked) ? port : 0;
    flow_translate(&walk->subject.key, direction, rewrite);
    rewrite->port = port;
    flow_translate(&walk->tracked, direction, rewrite);
}

static bool nat_is_still_wanted(const struct walk *walk)
{
    struct subject subject = opener(walk, NAT, walk->nat.opened_by);
    const struct rule *rule = first_match(walk->port, NAT, &subject);
    const struct unstir_flow *inside = &known_key(walk, UNSTIR_OUT)->flow;
    const struct unstir_flow *outside = &known_key(walk, UNSTIR_IN)->flow;
    const struct prefix *guest = &walk->port->config->address[family_index(inside->family)];
    return rule->action == ACTION_TRANSLATE &&
           !memcmp(guest->address.bytes, inside->src, sizeof(inside->src)) &&
           prefix_contains(&rule->nat->address, outside->family, outside->dst) &&
           rule->nat->ports.low <= outside->dst_port && outside->dst_port <= rule->nat->ports.high;
}

static bool nat_state_holds(struct walk *walk)
{
    struct layer_state *state = &walk->nat;
    if (!state->status)
        return false;
    if (state->epoch != walk->port->shared->epoch && !nat_is_still_wanted(walk)) {
        show(walk, NAT, STEP_STATE_LAPSED, NULL);
        *state = (struct layer_state){ 0 };
        return false;
    }
    state->epoch = walk->port->shared->epoch;
    unsigned other = !walk->subject.direction;
    const union flow_key *key = known_key(walk, other);
    translate(walk, other == UNSTIR_OUT ? key->flow.src : key->flow.dst, guest_port(key, other));
    show(walk, NAT, STEP_BY_STATE, NULL);
    return true;
}

/*
 * A port need only be free towards this destination. The first try depends on the guest's port
 * alone, so that one socket mostly looks the same to all its peers, as NAT traversal hopes.
 */
static bool choose_nat_port(struct walk *walk, const struct nat_config *nat, uint16_t *port)
{
    const struct flow_table *flows = &walk->port->flows;
    union flow_key answer = flow_reverse(&walk->tracked);
    memcpy(answer.flow.dst, &nat->address.address, sizeof(answer.flow.dst));
    uint32_t count = (uint32_t)(nat->ports.high - nat->ports.low) + 1;
    for (uint32_t tries = 0; tries <= MIN(count, MOST_NAT_TRIES); tries++) {
        uint32_t offset = tries ? walk->port->next_nat_port++ : walk->tracked.flow.src_port;
        *port = answer.flow.dst_port = (uint16_t)(nat->ports.low + offset % count);
        uint32_t holder = flow_find(flows, UNSTIR_IN, &answer);
        if (!holder || holder == walk->known || flow_is_finished(flows, holder) ||
            flow_has_died(flows, holder, walk->engine->now_ns))
            return true;
    }
    return false;
}

static void start_nat(struct walk *walk, const struct nat_config *nat)
{
    const struct unstir_flow *flow = &walk->subject.key.flow;
    unsigned direction = walk->subject.direction;
    uint16_t port = guest_port(&walk->tracked, direction);
    if (nat->kind == NAT_SOURCE) {
        bool asks = flow->icmp_type == ICMP_ECHO_QUESTION || flow->icmp_type == ICMP6_ECHO_QUESTION;
        if (!walk->is_recordable || !(flow_has_ports(flow) || asks)) {
            drop(walk, UNSTIR_REASON_NAT_UNSUPPORTED);
            return;
        }
        if (!choose_nat_port(walk, nat, &port)) {
            drop(walk, UNSTIR_REASON_NAT_EXHAUSTED);
            return;
        }
    }
    const struct prefix *guest = &walk->port->config->address[family_index(flow->family)];
    translate(walk, (direction == UNSTIR_OUT ? &nat->address : guest)->address.bytes, port);
    hold(walk, &walk->nat);
}

static const struct mapping_config *choose_boundary(const struct mapping_config *first,
                                                    uint32_t entropy)
{
    uint32_t count = 0;
    for (const struct mapping_config *each = first; each; each = each->alternative)
        count++;
    for (uint32_t skipped = count ? entropy % count : 0; skipped; skipped--)
        first = first->alternative;
    return first;
}

static void encapsulate(struct walk *walk)
{
    struct engine *engine = walk->engine;
    const struct network_config *network = walk->port->config->network;
    const struct unstir_flow *flow = &walk->subject.key.flow;
    struct rewrite *rewrite = &walk->verdict.rewrite;
    rewrite->entropy = flow_hash(&engine->entropy_key, &walk->subject.key);
    const struct mapping_config *mapping;
    if (walk->subject.target == TARGET_INTERNET)
        mapping = choose_boundary(mappings_find(&network->boundaries, flow->family, flow->dst),
                                  rewrite->entropy);
    else if (walk->subject.target == TARGET_ADDRESS)
        mapping = mappings_find(&network->guests, walk->via->family, walk->via->address.bytes);
    else
        mapping = mappings_find(&network->guests, flow->family, flow->dst);
    if (!mapping) {
        drop(walk, UNSTIR_REASON_NO_MAPPING);
        return;
    }
    rewrite->mac = mapping->mac;
    rewrite->vni = mapping->vni;
    if (!prefix_equal(&mapping->host, &engine->config->address)) {
        rewrite->delivery = TO_UNDERLAY;
        rewrite->target = mapping->peer;
        return;
    }
    const struct port *neighbour = engine_port_at(engine, mapping->vni, mapping->mac.bytes);
    rewrite->delivery = TO_LOCAL_PORT;
    if (neighbour)
        rewrite->target = (uint16_t)neighbour->slot;
    else
        drop(walk, UNSTIR_REASON_NO_PORT);
}

static void act(struct walk *walk, const struct rule *rule)
{
    switch (rule->action) {
    case ACTION_ALLOW:
        break;
    case ACTION_ALLOW_WITH_STATE:
        if (!walk->firewall.status || walk->is_opening)
            hold(walk, &walk->firewall);
        break;
    case ACTION_DENY:
        drop(walk, rule->reason);
        break;
    case ACTION_NOTE:
        walk->subject.target = rule->route->target;
        walk->via = &rule->route->via;
        break;
    case ACTION_TRANSLATE:
        start_nat(walk, rule->nat);
        break;
    case ACTION_ENCAPSULATE:
        encapsulate(walk);
        break;
    case ACTION_DECAPSULATE:
        walk->verdict.rewrite.delivery = TO_GUEST;
        walk->verdict.rewrite.mac = walk->port->config->mac;
        walk->subject.src_mac = mac_number(walk->port->config->gateway_mac.bytes);
        break;
    case ACTION_HAIRPIN:
        walk->verdict.result = UNSTIR_HAIRPIN;
        walk->verdict.respond = rule->respond;
        break;
    }
}

static void count_match(const struct walk *walk, enum layer_id layer, struct rule *rule)
{
    const char *port = walk->port->shared->name, *name = layer_names[layer];
    const struct subject *subject = &walk->subject;
    rule->hits++;
    if (rule->match)
        FIRE(RULE_MATCH, port, name, subject->direction, &subject->key.flow, rule->text);
    else
        FIRE(RULE_NO_MATCH, port, name, subject->direction, &subject->key.flow);
    if (rule->action == ACTION_DENY)
        FIRE(RULE_DENY, port, name, subject->direction, &subject->key.flow);
}

static void cross_layer(struct walk *walk, enum layer_id layer)
{
    if ((layer == FIREWALL && firewall_state_holds(walk)) ||
        (layer == NAT && nat_state_holds(walk)))
        return;
    struct rule *rule = first_match(walk->port, layer, &walk->subject);
    if (walk->observer) {
        const struct rule_list *list = &walk->port->rules->lists[layer][walk->subject.direction];
        for (const struct rule *each = list->rules.items; each <= rule; each++)
            show(walk, layer, each == rule ? STEP_MATCHED : STEP_PASSED_OVER, each);
    } else {
        count_match(walk, layer, rule);
    }
    act(walk, rule);
}

static void begin(struct walk *walk, unsigned direction, const struct packet *packet, uint8_t dhcp)
{
    const struct flow_table *flows = &walk->port->flows;
    const union flow_key *key = &packet->datagram.key;
    walk->subject = (struct subject){ .key = *key,
                                      .src_mac = mac_number(packet->frame + MAC_SIZE),
                                      .dst_mac = mac_number(packet->frame),
                                      .direction = (enum unstir_direction)direction,
                                      .ethertype = packet->facts.ethertype,
                                      .dhcp_type = dhcp };
    walk->arrived = walk->tracked = packet->has_quote ? flow_reverse(&packet->quote.key) : *key;
    walk->is_recordable =
        key->flow.family && (!flow_is_icmp(&key->flow) || flow_is_echo(&key->flow));
    walk->is_opening = is_opening(packet);
    walk->subject.peer_vni = peer_vni(walk, &walk->subject);

    uint32_t flow = flow_find(flows, direction, &walk->tracked);
    if (flow && !flow_has_died(flows, flow, walk->engine->now_ns) &&
        !(walk->is_opening && flow_is_finished(flows, flow))) {
        walk->known = flow;
        walk->firewall = flow_record(flows, flow)->firewall;
        walk->nat = flow_record(flows, flow)->nat;
    }
}

void walk_layers(struct walk *walk, unsigned direction, const struct packet *packet, uint8_t dhcp)
{
    begin(walk, direction, packet, dhcp);
    const char *port = walk->port->shared->name;
    const struct unstir_flow *flow = &walk->subject.key.flow;
    for (unsigned i = 0; i < LAYERS && walk->verdict.result == UNSTIR_PASS; i++) {
        enum layer_id layer = (enum layer_id)(direction == UNSTIR_OUT ? i : LAYERS - 1 - i);
        struct unstir_flow before = *flow;
        if (!walk->observer)
            FIRE(LAYER_PROCESS_ENTRY, direction, port, layer_names[layer], flow);
        cross_layer(walk, layer);
        if (!walk->observer)
            FIRE(LAYER_PROCESS_RETURN, direction, port, layer_names[layer], &before, flow,
                 walk->verdict.result, result_names[walk->verdict.result]);
    }
}

/* Whether another flow that has the key which answers would arrive with must give way. */
static bool gives_way(const struct walk *walk, uint32_t flow)
{
    const struct flow_table *flows = &walk->port->flows;
    uint64_t epoch = walk->port->shared->epoch;
    return flow_is_finished(flows, flow) || flow_has_died(flows, flow, walk->engine->now_ns) ||
           (flows->entries[flow].epoch != epoch && flows->entries[flow + 1].epoch != epoch);
}

static uint32_t add_flow(struct walk *walk, const union flow_key keys[DIRECTIONS])
{
    struct flow_table *flows = &walk->port->flows;
    unsigned direction = walk->subject.direction;
    uint32_t old = flow_find(flows, direction, &keys[direction]);
    uint32_t rival = flow_find(flows, !direction, &keys[!direction]);
    if (rival && rival != old) {
        if (!gives_way(walk, rival)) {
            drop(walk, UNSTIR_REASON_FLOW_CONFLICT);
            return 0;
        }
        flow_remove(flows, rival);
    }
    if (old)
        flow_remove(flows, old);
    uint32_t flow = flow_add(flows, keys, direction, walk->engine->now_ns);
    if (!flow)
        drop(walk, UNSTIR_REASON_FLOW_TABLE_FULL);
    return flow;
}

uint32_t walk_record(struct walk *walk)
{
    struct flow_table *flows = &walk->port->flows;
    unsigned direction = walk->subject.direction;
    union flow_key keys[DIRECTIONS];
    keys[direction] = walk->arrived;
    keys[!direction] = flow_reverse(&walk->tracked);
    uint32_t flow = walk->known;
    if (!flow || !flow_equal(known_key(walk, !direction), &keys[!direction]))
        flow = add_flow(walk, keys);
    if (!flow)
        return 0;
    flow_record(flows, flow)->firewall = walk->firewall;
    flow_record(flows, flow)->nat = walk->nat;
    /* Rules may read the payload of these, which a hit does not. */
    if (!flow_may_be_dhcp(&walk->arrived.flow))
        flow_install(flows, flow, direction, &walk->verdict.rewrite, walk->port->shared->epoch);
    return flow;
}
