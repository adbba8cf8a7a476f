/*
 * The slow path: one packet's walk through a port's layers. The walk changes neither the packet nor
 * the flow table, so `explain` can take it too; walk_record() then keeps what it found.
 *
 * State lets a packet through a layer without its rules. After a change, state is checked again by
 * matching the packet that opened the flow against the new rules. Firewall state that fails has
 * *lapsed*, and stays so: were it deleted, the guest's next packet would make new state under the
 * default for outbound packets, and let the refused peer back in.
 */
#pragma once

#include "net/engine/port.h"

enum step {
    STEP_PASSED_OVER,
    STEP_MATCHED,
    STEP_BY_STATE,
    STEP_STATE_LAPSED
};

/* Follows a walk that is only a question. `rule` is NULL in the steps that concern state. */
struct observer {
    void (*see)(void *context, enum layer_id layer, enum step step, const struct rule *rule);
    void *context;
};

struct verdict {
    enum unstir_result result;
    enum unstir_reason reason;
    responder *respond;
    struct rewrite rewrite;
};

struct walk {
    struct engine *engine;
    struct port *port;
    const struct observer *observer; /* NULL for a real packet */
    struct subject subject;
    /* The flow whose state applies: the packet's, or that of the packet which its error is about.
     */
    union flow_key arrived, tracked;
    bool is_recordable;
    bool is_opening; /* a SYN */
    uint32_t known;  /* that flow in the table, or 0 */
    struct layer_state firewall, nat;
    const struct prefix *via;
    struct verdict verdict;
};

/* `dhcp` is the packet's DHCP message type. */
void walk_layers(struct walk *walk, unsigned direction, const struct packet *packet, uint8_t dhcp);

/* After a walk that passed. Gives the flow; or 0, and a verdict that says why. */
uint32_t walk_record(struct walk *walk);

static inline bool flow_may_be_dhcp(const struct unstir_flow *flow)
{
    return flow->protocol == PROTOCOL_UDP &&
           (flow->dst_port == DHCP_SERVER_PORT || flow->dst_port == DHCP6_SERVER_PORT);
}

static inline bool is_opening(const struct packet *packet)
{
    return (packet->facts.tcp_flags & (TCP_SYN | TCP_ACK | TCP_RST)) == TCP_SYN;
}
