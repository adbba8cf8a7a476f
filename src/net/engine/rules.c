/* The built-in rules are written in the language of the firewall's, so that they list alike. */
#include "net/engine/rules.h"

#include <assert.h>
#include <stdarg.h>
#include <string.h>

#define DEFAULT_PRIORITY UINT32_MAX

struct builder {
    struct arena *arena;
    const struct port_config *port;
    struct ruleset *set;
};

static struct rule deny(enum unstir_reason reason)
{
    return (struct rule){ .action = ACTION_DENY, .reason = reason, .action_text = "deny" };
}

static struct rule hairpin(responder *respond, const char *text)
{
    return (struct rule){ .action = ACTION_HAIRPIN, .respond = respond, .action_text = text };
}

static const struct rule allow = { .action = ACTION_ALLOW, .action_text = "allow-stateless" };
static const struct rule allow_with_state = { .action = ACTION_ALLOW_WITH_STATE,
                                              .action_text = "allow" };

static void push(const struct builder *builder, enum layer_id layer, unsigned direction,
                 uint32_t priority, struct rule rule)
{
    struct rule_list *list = &builder->set->lists[layer][direction];
    rule.priority = priority;
    rule.order = list->rules.count;
    if (rule.match) {
        rule.text = arena_printf(builder->arena, "%u %s%s%s", priority, rule.action_text,
                                 *rule.match_text ? " " : "", rule.match_text);
    } else {
        rule.match_text = "";
        rule.text = arena_printf(builder->arena, "default %s", rule.action_text);
    }
    VEC_PUSH(builder->arena, &list->rules, rule);
}

PRINTF_LIKE(6, 7)
static void add(const struct builder *builder, enum layer_id layer, unsigned direction,
                uint32_t priority, struct rule rule, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof(text), format, args);
    va_end(args);
    rule.match_text = arena_strdup(builder->arena, text);
    struct error err;
    struct words words = words_start(builder->arena, NOWHERE, rule.match_text, &err);
    bool is_well_formed = match_parse(&words, &rule.match);
    assert(is_well_formed);
    push(builder, layer, direction, priority, rule);
}

static struct text bare(const struct prefix *address)
{
    return address_text(address->family, address->address.bytes);
}

static void add_ipv4_services(const struct builder *b)
{
    struct text gateway = bare(&b->port->gateway[0]);
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_arp, "answer arp"), "ethertype arp");
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_dhcp, "answer dhcp"),
        "dst 255.255.255.255,%s dhcp-type 1,3,8", gateway.text);
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_echo, "answer echo"), "dst %s icmp-type 8",
        gateway.text);
    add(b, GATEWAY, UNSTIR_OUT, 20, deny(UNSTIR_REASON_NOT_FOR_GATEWAY), "dst %s", gateway.text);
}

static void add_ipv6_services(const struct builder *b)
{
    struct prefix link_local = link_local_address(&b->port->gateway_mac);
    struct text gateway = bare(&b->port->gateway[1]);
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_router_solicitation, "answer router"),
        "ethertype ipv6 icmp-type 133");
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_neighbour_solicitation, "answer neighbour"),
        "ethertype ipv6 icmp-type 135");
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_dhcp6, "answer dhcp6"),
        "dst ff02::1:2 dhcp-type 1,3-6,8,9,11");
    add(b, GATEWAY, UNSTIR_OUT, 10, hairpin(answer_echo, "answer echo"), "dst %s,%s icmp-type 128",
        gateway.text, bare(&link_local).text);
    add(b, GATEWAY, UNSTIR_OUT, 20, deny(UNSTIR_REASON_NOT_FOR_GATEWAY), "dst %s", gateway.text);
}

static void allow_addresses(const struct builder *b, const char *prefix)
{
    add(b, GATEWAY, UNSTIR_OUT, 30, allow, "src %s", prefix);
    add(b, GATEWAY, UNSTIR_IN, 30, allow, "dst %s", prefix);
}

static void build_gateway(const struct builder *b)
{
    const struct port_config *port = b->port;
    add(b, GATEWAY, UNSTIR_OUT, 0, deny(UNSTIR_REASON_SPOOFED), "not src-mac %s",
        mac_text(&port->mac).text);
    if (port->address[0].family)
        add_ipv4_services(b);
    if (port->address[1].family)
        add_ipv6_services(b);
    add(b, GATEWAY, UNSTIR_OUT, 20, deny(UNSTIR_REASON_NOT_FOR_GATEWAY),
        "any (not dst-mac %s not ethertype ipv4,ipv6 dst 224.0.0.0/3,ff00::/8,fe80::/10)",
        mac_text(&port->gateway_mac).text);
    for (size_t family = 0; family < FAMILIES; family++)
        if (port->address[family].family)
            allow_addresses(b, bare(&port->address[family]).text);
    VEC_EACH (prefix, &port->allowed)
        allow_addresses(b, prefix_text(prefix).text);
}

static void build_firewall(const struct builder *b)
{
    const struct rule actions[] = { [FIREWALL_ALLOW] = allow_with_state,
                                    [FIREWALL_ALLOW_STATELESS] = allow,
                                    [FIREWALL_DENY] = deny(UNSTIR_REASON_FIREWALL) };
    VEC_EACH (wanted, &b->port->rules) {
        struct rule rule = actions[wanted->action];
        rule.match = wanted->match;
        rule.match_text = wanted->match_text;
        push(b, FIREWALL, wanted->direction, wanted->priority, rule);
    }
}

static void build_router(const struct builder *b)
{
    VEC_EACH (route, &b->port->routes) {
        struct rule rule = { .action = ACTION_NOTE, .route = route };
        if (route->target == TARGET_NONE)
            rule = deny(UNSTIR_REASON_NO_ROUTE);
        else if (route->target == TARGET_ADDRESS)
            rule.action_text = arena_printf(b->arena, "route via %s", bare(&route->via).text);
        else
            rule.action_text = route->target == TARGET_SUBNET ? "route subnet" : "route internet";
        add(b, ROUTER, UNSTIR_OUT, 128U - route->prefix.length, rule, "dst %s",
            prefix_text(&route->prefix).text);
    }
}

static void build_nat(const struct builder *b)
{
    VEC_EACH (nat, &b->port->nat) {
        struct text outside = bare(&nat->address);
        struct text inside = bare(&b->port->address[family_index(nat->address.family)]);
        uint32_t priority = 10 * (nat->kind + 1);
        struct rule rule = { .action = ACTION_TRANSLATE, .nat = nat };
        rule.action_text = arena_printf(b->arena, "translate %s", outside.text);
        if (nat->kind == NAT_SOURCE)
            rule.action_text = arena_printf(b->arena, "%s ports %u-%u", rule.action_text,
                                            (unsigned)nat->ports.low, (unsigned)nat->ports.high);
        add(b, NAT, UNSTIR_OUT, priority, rule, "target internet src %s", inside.text);
        rule.action_text = arena_printf(b->arena, "translate %s", inside.text);
        if (nat->kind != NAT_SOURCE)
            add(b, NAT, UNSTIR_IN, priority, rule, "dst %s", outside.text);
    }
}

static void build_overlay(const struct builder *b)
{
    add(b, OVERLAY, UNSTIR_OUT, 10,
        (struct rule){ .action = ACTION_ENCAPSULATE, .action_text = "encapsulate" },
        "target internet,address,subnet");
    add(b, OVERLAY, UNSTIR_IN, 10,
        (struct rule){ .action = ACTION_DECAPSULATE, .action_text = "decapsulate" },
        "dst-mac %s ethertype ipv4,ipv6", mac_text(&b->port->mac).text);
}

static int by_priority(const void *left, const void *right)
{
    const struct rule *a = left, *b = right;
    if (a->priority != b->priority)
        return a->priority < b->priority ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

static void inherit_hits(struct rule_list *list, const struct rule_list *old)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct table by_text = { 0 };
    for (size_t i = list->rules.count; i--;)
        table_put_text(&arena, &by_text, list->rules.items[i].text, &list->rules.items[i]);
    VEC_EACH (rule, &old->rules) {
        struct rule *heir = table_get_text(&by_text, rule->text);
        if (heir)
            heir->hits += rule->hits;
    }
}

struct ruleset *ruleset_build(struct arena *arena, const struct port_config *port,
                              const struct ruleset *old)
{
    const struct rule defaults[LAYERS][DIRECTIONS] = {
        [GATEWAY] = { deny(UNSTIR_REASON_SPOOFED), deny(UNSTIR_REASON_NOT_FOR_GUEST) },
        [FIREWALL] = { allow_with_state, deny(UNSTIR_REASON_FIREWALL) },
        [ROUTER] = { deny(UNSTIR_REASON_NO_ROUTE), allow },
        [NAT] = { allow, allow },
        [OVERLAY] = { deny(UNSTIR_REASON_NO_MAPPING), deny(UNSTIR_REASON_NOT_FOR_GUEST) },
    };
    const struct builder builder = { arena, port, NEW(arena, struct ruleset) };
    build_gateway(&builder);
    build_firewall(&builder);
    build_router(&builder);
    build_nat(&builder);
    build_overlay(&builder);
    for (enum layer_id layer = 0; layer < LAYERS; layer++)
        for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
            struct rule_list *list = &builder.set->lists[layer][direction];
            push(&builder, layer, direction, DEFAULT_PRIORITY, defaults[layer][direction]);
            qsort(list->rules.items, list->rules.count, sizeof(struct rule), by_priority);
            if (old)
                inherit_hits(list, &old->lists[layer][direction]);
        }
    return builder.set;
}
