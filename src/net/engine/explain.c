/* Walks an imagined packet through the layers, and writes down each step. */
#include "net/engine/report.h"

#include <string.h>

#include "net/engine/bytes.h"
#include "net/engine/layers.h"

#define EXAMPLE_PORT 49152
#define EXAMPLE_DHCP_TYPE 1 /* discover, and in DHCPv6 solicit */

static void put_step(void *context, enum layer_id layer, enum step step, const struct rule *rule)
{
    static const char *const steps[] = { "no match", "match", "state", "stale state" };
    const char *text = step == STEP_BY_STATE ? "the flow is known, so the rules are skipped"
                                             : "the rules no longer allow what opened the flow";
    (void)fprintf(context, "%s\t%s\t%s\n", layer_names[layer], steps[step],
                  rule ? rule->text : text);
}

static bool take_protocol(struct words *words, uint8_t *protocol)
{
    uint32_t number;
    for (number = 0; number <= UINT8_MAX; number++)
        if (words_skip(words, protocol_text(number).text))
            break;
    if (number > UINT8_MAX &&
        !take_number(words, "tcp, udp, icmp, icmp6 or a protocol number", 0, UINT8_MAX, &number))
        return false;
    *protocol = (uint8_t)number;
    return true;
}

/* ADDRESS, IPV4:PORT or [IPV6]:PORT */
static bool take_endpoint(struct words *words, struct prefix *address, uint32_t *port)
{
    const char *word, *port_text = NULL;
    bool is_bracketed = words_skip(words, "[");
    if (!take_word(words, "an address", &word))
        return false;
    const char *colon = strchr(word, ':');
    if (is_bracketed) {
        if (!take_keyword(words, "]") || (*words->at == ':' && !take_word(words, "", &port_text)))
            return false;
    } else if (colon && colon == strrchr(word, ':')) {
        port_text = colon;
        word = arena_strndup(words->arena, word, (size_t)(colon - word));
    }
    struct words part = words_start(words->arena, NOWHERE, word, words->err);
    if (!take_address(&part, 0, address))
        return false;
    part = words_start(words->arena, NOWHERE, port_text ? port_text + 1 : "", words->err);
    return !port_text || take_number(&part, "a port", 0, UINT16_MAX, port);
}

static bool take_packet(struct words *words, struct datagram *datagram)
{
    struct unstir_flow *flow = &datagram->key.flow;
    struct prefix src, dst;
    uint32_t src_port = EXAMPLE_PORT, dst_port = 0, code = 0;
    if (!take_protocol(words, &flow->protocol) || !take_endpoint(words, &src, &src_port) ||
        !take_endpoint(words, &dst, &dst_port))
        return false;
    if (src.family != dst.family)
        return fail(words->err, NOWHERE, 0, "one address is IPv4 and the other IPv6");
    if (flow->protocol == (src.family == FAMILY_IPV4 ? PROTOCOL_ICMP6 : PROTOCOL_ICMP))
        return fail(words->err, NOWHERE, 0, "icmp goes with IPv4, and icmp6 with IPv6");
    uint32_t type = src.family == FAMILY_IPV4 ? ICMP_ECHO_QUESTION : ICMP6_ECHO_QUESTION;
    if ((words_skip(words, "type") && !take_number(words, "an ICMP type", 0, UINT8_MAX, &type)) ||
        (words_skip(words, "code") && !take_number(words, "an ICMP code", 0, UINT8_MAX, &code)) ||
        (words_skip(words, "size") &&
         !take_number(words, "a size", 0, UINT16_MAX, &datagram->size)))
        return false;
    flow->family = src.family;
    copy_address(flow->src, &src.address);
    copy_address(flow->dst, &dst.address);
    if (flow_is_icmp(flow)) {
        flow->icmp_type = (uint8_t)type;
        flow->icmp_code = (uint8_t)code;
    }
    if (flow_has_ports(flow) || flow_is_echo(flow)) {
        flow->src_port = (uint16_t)src_port;
        flow->dst_port = (uint16_t)dst_port;
    }
    return words_end(words);
}

static void put_size(const struct walk *walk, const struct datagram *datagram, FILE *out)
{
    uint32_t limit = size_limit(walk->engine, walk->port, &walk->verdict.rewrite);
    const char *fate = "ICMP error, or fragments where IPv4 allows them";
    if (walk->port->config->drops_oversize)
        fate = "dropped, unless it is a large send";
    else if (datagram->key.flow.protocol == PROTOCOL_TCP)
        fate = "cut to fit";
    if (limit != UINT32_MAX)
        (void)fprintf(out, "size\t%s\tover %u bytes: %s\n",
                      datagram->size > limit ? "too big" : "fits", limit, fate);
}

static void explain(struct engine *engine, struct port *port, unsigned direction,
                    struct packet *packet, FILE *out)
{
    const struct port_config *config = port->config;
    bool is_out = direction == UNSTIR_OUT;
    put_bytes(put_bytes(packet->frame, is_out ? &config->gateway_mac : &config->mac, MAC_SIZE),
              is_out ? &config->mac : &config->gateway_mac, MAC_SIZE);
    (void)fprintf(out, "port\t%s\t%s %s\n", direction_names[direction], port->shared->name,
                  flow_text(&packet->datagram.key.flow).text);
    uint32_t flow = flow_find(&port->flows, direction, &packet->datagram.key);
    if (flow && port->flows.entries[flow + direction].epoch == port->shared->epoch)
        (void)fputs("uft\thit\tthe packet would skip the layers, with the same result\n", out);

    const struct observer observer = { put_step, out };
    struct walk walk = { engine, port, &observer };
    walk_layers(&walk, direction, packet,
                flow_may_be_dhcp(&packet->datagram.key.flow) ? EXAMPLE_DHCP_TYPE : 0);
    const struct verdict *verdict = &walk.verdict;
    if (verdict->result == UNSTIR_PASS)
        put_size(&walk, &packet->datagram, out);
    (void)fprintf(out, "result\t%s\t", result_names[verdict->result]);
    if (verdict->result != UNSTIR_PASS) {
        (void)fprintf(out, "%s\n", verdict->reason ? reason_names[verdict->reason] : "answered");
        return;
    }
    (void)fprintf(out, "%s to %s\n", flow_text(&walk.subject.key.flow).text,
                  delivery_text(engine, &verdict->rewrite).text);
    if (verdict->rewrite.delivery == TO_LOCAL_PORT) {
        packet->datagram.key = walk.subject.key;
        explain(engine, engine->ports[verdict->rewrite.target], UNSTIR_IN, packet, out);
    }
}

bool report_explanation(struct engine *engine, int slot, const char *question, uint64_t now_ns,
                        FILE *out, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct words words = words_start(&arena, NOWHERE, question, err);
    uint8_t frame[ETHERNET_SIZE];
    struct packet packet = { .frame = frame };
    size_t direction;
    if (!TAKE_NAME(&words, "a direction", direction_names, &direction) ||
        !take_packet(&words, &packet.datagram))
        return false;
    packet.facts.ethertype =
        packet.datagram.key.flow.family == FAMILY_IPV4 ? ETHERTYPE_IP4 : ETHERTYPE_IP6;
    engine->now_ns = now_ns;
    (void)fputs("layer\tstep\tdetail\n", out);
    explain(engine, engine->ports[slot], (unsigned)direction, &packet, out);
    return true;
}
