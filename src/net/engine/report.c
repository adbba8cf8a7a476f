#include "net/engine/report.h"

#include <inttypes.h>

#include "net/engine/port.h"

#define FLOW_COLUMNS "protocol\tsrc\t#src_port\tdst\t#dst_port"

/* Declares `port` as each of those that `slot` stands for. */
#define EACH_PORT(port, engine, slot)                                  \
    for (const struct port *port = port_after(engine, slot, -1); port; \
         port = port_after(engine, slot, port->slot))

static const struct port *port_after(const struct engine *engine, int wanted, int slot)
{
    while (++slot < MOST_PORTS)
        if (engine->ports[slot] && (wanted == EVERY_PORT || wanted == slot))
            return engine->ports[slot];
    return NULL;
}

static uint32_t flow_after(const struct flow_table *flows, uint32_t flow)
{
    for (flow = MAX(flow + DIRECTIONS, flows->first); flow < flows->untouched; flow += DIRECTIONS)
        if (flow_record(flows, flow)->is_used)
            return flow;
    return 0;
}

void report_ports(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)now_ns;
    (void)fputs("port\tnetwork\t#vni\ttype\tdevice\tmac\tipv4\tipv6\t#mtu\t#fitting_mtu\toversize\t"
                "#epoch\t#flows\t#max_flows\n",
                out);
    EACH_PORT(port, engine, slot)
    {
        const struct port_config *config = port->config;
        (void)fprintf(out, "%s\t%s\t%u\t%s\t%s\t%s\t%s\t%s\t%u\t%u\t%s\t%" PRIu64 "\t%u\t%u\n",
                      port->shared->name, config->network_name, config->network->vni,
                      config->type == DEVICE_TAP ? "tap" : "veth", config->device,
                      mac_text(&config->mac).text, prefix_text(&config->address[0]).text,
                      prefix_text(&config->address[1]).text, config->mtu, fitting_mtu(engine, port),
                      config->drops_oversize ? "drop" : "fit", port->shared->epoch,
                      port->flows.count, config->most_flows);
    }
}

static const struct layer_state *held_state(const struct flow_table *flows, uint32_t flow,
                                            enum layer_id layer)
{
    const struct flow_record *record = flow_record(flows, flow);
    const struct layer_state *state = layer == FIREWALL ? &record->firewall : &record->nat;
    return (layer == FIREWALL || layer == NAT) && state->status == STATE_HELD ? state : NULL;
}

void report_layers(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)now_ns;
    (void)fputs("port\tlayer\t#rules_in\t#rules_out\tdefault_in\tdefault_out\t#flows\n", out);
    EACH_PORT(port, engine, slot)
    for (enum layer_id layer = 0; layer < LAYERS; layer++) {
        const struct rule_list *inward = &port->rules->lists[layer][UNSTIR_IN];
        const struct rule_list *outward = &port->rules->lists[layer][UNSTIR_OUT];
        size_t in_count = inward->rules.count - 1, out_count = outward->rules.count - 1;
        uint32_t held = 0;
        for (uint32_t flow = 0; (flow = flow_after(&port->flows, flow));)
            held += held_state(&port->flows, flow, layer) != NULL;
        (void)fprintf(out, "%s\t%s\t%zu\t%zu\t%s\t%s\t%u\n", port->shared->name, layer_names[layer],
                      in_count, out_count, inward->rules.items[in_count].action_text,
                      outward->rules.items[out_count].action_text, held);
    }
}

static void put_rules(const struct port *port, enum layer_id layer, unsigned direction, FILE *out)
{
    VEC_EACH (rule, &port->rules->lists[layer][direction].rules) {
        (void)fprintf(out, "%s\t%s\t%s\t", port->shared->name, layer_names[layer],
                      direction_names[direction]);
        if (rule->match)
            (void)fprintf(out, "%u", rule->priority);
        (void)fprintf(out, "\t%" PRIu64 "\t%s\t%s\n", rule->hits, rule->action_text,
                      rule->match ? rule->match_text : "default");
    }
}

void report_rules(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)now_ns;
    (void)fputs("port\tlayer\tdirection\t#priority\t#hits\taction\tmatch\n", out);
    EACH_PORT(port, engine, slot)
    for (enum layer_id layer = 0; layer < LAYERS; layer++)
        for (unsigned direction = 0; direction < DIRECTIONS; direction++)
            put_rules(port, layer, direction, out);
}

static void put_flow(const struct unstir_flow *flow, FILE *out)
{
    (void)fprintf(out, "%s\t%s\t%u\t%s\t%u\t", protocol_text(flow->protocol).text,
                  address_text(flow->family, flow->src).text, flow->src_port,
                  address_text(flow->family, flow->dst).text, flow->dst_port);
}

static void end_with_idle_time(uint64_t last_ns, uint64_t now_ns, FILE *out)
{
    (void)fprintf(out, "%" PRIu64 "\n", now_ns > last_ns ? (now_ns - last_ns) / NS_PER_MS : 0);
}

void report_flows(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)fputs("port\tlayer\topened\t" FLOW_COLUMNS "\toutside\t#outside_port\t#idle_ms\n", out);
    EACH_PORT(port, engine, slot)
    for (uint32_t flow = 0; (flow = flow_after(&port->flows, flow));)
        for (enum layer_id layer = 0; layer < LAYERS; layer++) {
            const struct layer_state *state = held_state(&port->flows, flow, layer);
            const struct unstir_flow *outside = &port->flows.entries[flow + 1].key.flow;
            if (!state)
                continue;
            (void)fprintf(out, "%s\t%s\t%s\t", port->shared->name, layer_names[layer],
                          direction_names[state->opened_by]);
            put_flow(&port->flows.entries[flow].key.flow, out);
            if (layer == NAT)
                (void)fprintf(out, "%s\t%u\t", address_text(outside->family, outside->dst).text,
                              outside->dst_port);
            else
                (void)fputs("\t\t", out);
            end_with_idle_time(flow_last_hit_ns(&port->flows, flow), now_ns, out);
        }
}

struct text delivery_text(const struct engine *engine, const struct rewrite *rewrite)
{
    if (rewrite->delivery == TO_UNDERLAY)
        return address_text(FAMILY_IPV6, engine->shared->peers[rewrite->target].address.bytes);
    struct text text = { "guest" };
    if (rewrite->delivery == TO_LOCAL_PORT)
        (void)sprintf(text.text, "port %s", engine->shared->ports[rewrite->target].name);
    return text;
}

static void put_entry(const struct engine *engine, const struct port *port, uint32_t index,
                      uint64_t now_ns, FILE *out)
{
    const struct uft_entry entry = port->flows.entries[index];
    if (entry.epoch != port->shared->epoch)
        return;
    (void)fprintf(out, "%s\t%s\t", port->shared->name, direction_names[index % DIRECTIONS]);
    put_flow(&entry.key.flow, out);
    if (entry.rewrite.translates)
        (void)fprintf(out, "%s\t%u",
                      address_text(entry.key.flow.family, entry.rewrite.address.bytes).text,
                      entry.rewrite.port);
    else
        (void)fputc('\t', out);
    (void)fprintf(out, "\t%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t",
                  delivery_text(engine, &entry.rewrite).text, entry.epoch, entry.hits, entry.bytes);
    end_with_idle_time(entry.last_hit_ns, now_ns, out);
}

void report_uft(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)fputs("port\tdirection\t" FLOW_COLUMNS
                "\tnat\t#nat_port\tto\t#epoch\t#hits\t#bytes\t#idle_ms\n",
                out);
    EACH_PORT(port, engine, slot)
    for (uint32_t flow = 0; (flow = flow_after(&port->flows, flow));)
        for (unsigned direction = 0; direction < DIRECTIONS; direction++)
            put_entry(engine, port, flow + direction, now_ns, out);
}

void report_tcp(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)fputs("port\t" FLOW_COLUMNS "\tstate\t#bytes_out\t#bytes_in\t#idle_ms\n", out);
    EACH_PORT(port, engine, slot)
    for (uint32_t flow = 0; (flow = flow_after(&port->flows, flow));) {
        const struct uft_entry *pair = &port->flows.entries[flow];
        if (pair->key.flow.protocol != PROTOCOL_TCP)
            continue;
        (void)fprintf(out, "%s\t", port->shared->name);
        put_flow(&pair->key.flow, out);
        (void)fprintf(out, "%s\t%" PRIu64 "\t%" PRIu64 "\t", tcp_state_names[pair->tcp_state],
                      pair[UNSTIR_OUT].bytes, pair[UNSTIR_IN].bytes);
        end_with_idle_time(flow_last_hit_ns(&port->flows, flow), now_ns, out);
    }
}

static void put_mappings(const struct engine *engine, const struct network_config *network,
                         const char *kind, const struct mappings *mappings, FILE *out)
{
    VEC_EACH (each, &mappings->all) {
        const struct mapping_config *mapping = *each;
        (void)fprintf(out, "%s\t%s\t%s\t%s\t%s\t%u\t%u\n", network->section.name, kind,
                      prefix_text(&mapping->prefix).text, prefix_text(&mapping->host).text,
                      mac_text(&mapping->mac).text, mapping->vni,
                      overlay_mtu(engine->shared, &engine->shared->peers[mapping->peer]) +
                          OVERHEAD);
    }
}

void report_mappings(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)now_ns;
    (void)fputs("network\tkind\tprefix\thost\tmac\t#vni\t#path_mtu\n", out);
    VEC_EACH (network, &engine->config->networks)
        if (slot == EVERY_PORT || engine->ports[slot]->config->network == *network) {
            put_mappings(engine, *network, "map", &(*network)->guests, out);
            put_mappings(engine, *network, "boundary", &(*network)->boundaries, out);
        }
}

struct counter_rows {
    const char *port, *direction;
    FILE *out;
};

static void put_counter(struct counter_rows rows, const char *name, uint64_t value)
{
    (void)fprintf(rows.out, "%s\t%s\t%s\t%" PRIu64 "\n", rows.port, rows.direction, name, value);
}

static void put_drops(struct counter_rows rows, const struct counters *counters)
{
    uint64_t total = 0;
    for (size_t reason = 0; reason < REASONS; reason++)
        total += counters->drops[reason];
    put_counter(rows, "drops", total);
    for (size_t reason = 0; reason < REASONS; reason++) {
        char name[64];
        (void)snprintf(name, sizeof(name), "drop-%s", reason_names[reason]);
        if (counters->drops[reason])
            put_counter(rows, name, counters->drops[reason]);
    }
}

static void put_direction(const struct port *port, unsigned direction, FILE *out)
{
    const struct counter_rows rows = { port->shared->name, direction_names[direction], out };
    const uint64_t *user = port->counters[direction].counts;
    uint64_t kernel[KERNEL_COUNTERS] = { 0 };
    for (size_t stripe = 0; stripe < COUNTER_STRIPES; stripe++)
        for (size_t i = 0; i < KERNEL_COUNTERS; i++)
            kernel[i] += READ_ONCE(port->shared->counters[stripe][direction][i]);
    const struct {
        const char *name;
        uint64_t value;
    } counters[] = {
        { "packets", user[COUNT_PACKETS] + kernel[KERNEL_HITS] },
        { "bytes", user[COUNT_BYTES] + kernel[KERNEL_BYTES] },
        { "kernel-hits", kernel[KERNEL_HITS] },
        { "user-hits", user[COUNT_HITS] },
        { "misses", user[COUNT_PACKETS] - user[COUNT_HITS] },
        { "hairpins", user[COUNT_HAIRPINS] },
        { "handed-miss", kernel[HANDED_MISS] },
        { "handed-oversize", kernel[HANDED_OVERSIZE] },
        { "handed-unusual", kernel[HANDED_UNUSUAL] },
        { "kernel-resized", kernel[KERNEL_RESIZED] },
        { "kernel-failed", kernel[KERNEL_FAILED] },
        { "cut", user[COUNT_CUT] },
        { "fragmented", user[COUNT_FRAGMENTED] },
        { "clamped", user[COUNT_CLAMPED] },
        { "icmp-sent", user[COUNT_ICMP_SENT] },
        { "icmp-withheld", user[COUNT_ICMP_WITHHELD] },
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        put_counter(rows, counters[i].name, counters[i].value);
    put_drops(rows, &port->counters[direction]);
}

void report_counters(const struct engine *engine, int slot, uint64_t now_ns, FILE *out)
{
    (void)now_ns;
    (void)fputs("port\tdirection\tcounter\t#value\n", out);
    EACH_PORT(port, engine, slot)
    {
        put_direction(port, UNSTIR_OUT, out);
        put_counter((struct counter_rows){ port->shared->name, "out", out }, "queue-full",
                    port->queue_drops);
        put_direction(port, UNSTIR_IN, out);
        const struct counter_rows rows = { port->shared->name, "", out };
        put_counter(rows, "flows", port->flows.count);
        put_counter(rows, "flows-expired", port->flows.expired);
        put_counter(rows, "flows-evicted", port->flows.evicted);
    }
    if (slot != EVERY_PORT)
        return;
    const struct counter_rows rows = { "", "in", out };
    put_drops(rows, &engine->strays);
    put_counter(rows, "queue-full", engine->queue_drops);
    put_counter(rows, "unclaimed", READ_ONCE(engine->shared->unclaimed));
    put_counter(rows, "too-big-believed", engine->too_big_believed);
    put_counter(rows, "too-big-ignored", engine->too_big_ignored);
}

void engine_set_queue_drops(struct engine *engine, int slot, uint64_t count)
{
    *(slot == UNDERLAY ? &engine->queue_drops : &engine->ports[slot]->queue_drops) = count;
}
