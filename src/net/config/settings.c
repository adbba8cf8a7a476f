#include "net/config/settings.h"

#include <string.h>

#include "net/engine/names.h"

#define LARGEST_MTU 65535
#define MOST_FLOWS (MOST_ENTRIES / 4)
#define MOST_MAPPINGS_OF_A_PREFIX 16

#define complain(words, ...) fail((words)->err, (words)->where, 0, __VA_ARGS__)

static bool take_either(struct words *words, const char *no, const char *yes, bool *flag)
{
    const char *const names[] = { no, yes };
    size_t index;
    if (!TAKE_NAME(words, "a value of this setting", names, &index))
        return false;
    *flag = index;
    return true;
}

static bool take_unicast_mac(struct words *words, struct mac *mac)
{
    return take_mac(words, mac) && ((mac_number(mac->bytes) && !(mac->bytes[0] & 1)) ||
                                    complain(words, "this MAC address must be a unicast one"));
}

static bool is_unicast(struct words *words, const struct prefix *prefix)
{
    static const union address zero;
    uint8_t first = prefix->address.bytes[0];
    return (memcmp(prefix->address.bytes, zero.bytes, sizeof(zero)) != 0 &&
            first < (prefix->family == FAMILY_IPV4 ? 224 : 255)) ||
           complain(words, "this address must be a unicast one");
}

static bool take_unicast(struct words *words, unsigned family, struct prefix *address)
{
    return take_address(words, family, address) && is_unicast(words, address);
}

static bool underlay(struct words *words, struct destination to)
{
    return take_identifier(words, "a device's name", DEVICE_NAME_SIZE, &to.config->underlay);
}

static bool host_address(struct words *words, struct destination to)
{
    return take_unicast(words, FAMILY_IPV6, &to.config->address);
}

static bool underlay_mtu(struct words *words, struct destination to)
{
    return take_number(words, "an IPv6 link's MTU", 1280, LARGEST_MTU, &to.config->underlay_mtu);
}

static bool fastpath(struct words *words, struct destination to)
{
    return take_either(words, "off", "on", &to.config->has_fastpath);
}

static bool vni(struct words *words, struct destination to)
{
    return take_number(words, "a VNI", 0, LARGEST_VNI, &to.network->vni);
}

/* PREFIX host ADDRESS mac MAC [vni VNI] */
static bool take_mapping(struct words *words, struct mappings *mappings, bool may_repeat)
{
    struct mapping_config *mapping = NEW(words->arena, struct mapping_config);
    mapping->vni = NO_VNI;
    if (!take_subnet(words, &mapping->prefix))
        return false;
    struct srcpos where = words->where;
    if (!take_keyword(words, "host") || !take_unicast(words, FAMILY_IPV6, &mapping->host) ||
        !take_keyword(words, "mac") || !take_unicast_mac(words, &mapping->mac) ||
        (words_skip(words, "vni") && !take_number(words, "a VNI", 0, LARGEST_VNI, &mapping->vni)))
        return false;
    struct mapping_config *first = mappings_add(words->arena, mappings, mapping);
    if (first == mapping)
        return true;
    if (!may_repeat)
        return fail(words->err, where, 0, "%s is mapped twice", prefix_text(&first->prefix).text);
    size_t count = 1;
    for (const struct mapping_config *each = first->alternative; each; each = each->alternative)
        count++;
    mapping->alternative = first->alternative;
    first->alternative = mapping;
    VEC_PUSH(words->arena, &mappings->all, mapping);
    return count < MOST_MAPPINGS_OF_A_PREFIX ||
           fail(words->err, where, 0, "a prefix has at most %d boundaries",
                MOST_MAPPINGS_OF_A_PREFIX);
}

static bool map(struct words *words, struct destination to)
{
    return take_mapping(words, &to.network->guests, false);
}

static bool boundary(struct words *words, struct destination to)
{
    return take_mapping(words, &to.network->boundaries, true);
}

static bool network(struct words *words, struct destination to)
{
    return take_identifier(words, "a network's name", PORT_NAME_SIZE, &to.port->network_name);
}

static bool take_device(struct words *words, struct port_config *port, enum device_type type)
{
    if (port->device)
        return complain(words, "a port has a tap or a veth, not both");
    port->type = type;
    return take_identifier(words, "a device's name", DEVICE_NAME_SIZE, &port->device);
}

static bool tap(struct words *words, struct destination to)
{
    return take_device(words, to.port, DEVICE_TAP);
}

static bool veth(struct words *words, struct destination to)
{
    return take_device(words, to.port, DEVICE_VETH);
}

static bool mac(struct words *words, struct destination to)
{
    return take_unicast_mac(words, &to.port->mac);
}

static bool gateway_mac(struct words *words, struct destination to)
{
    return take_unicast_mac(words, &to.port->gateway_mac);
}

/* ADDRESS/LENGTH [gateway ADDRESS] */
static bool take_guest_address(struct words *words, struct port_config *port, unsigned family)
{
    struct prefix *address = &port->address[family_index(family)];
    struct prefix *gateway = &port->gateway[family_index(family)];
    if (!take_prefix(words, family, address) || !is_unicast(words, address))
        return false;
    size_t size = address_size(family);
    if (family == FAMILY_IPV4 && address->length < 31 &&
        prefix_masked(*address, address->length).address.words[0] == address->address.words[0])
        return complain(words, "this is the subnet's address; give the guest's own");
    if (words_skip(words, "gateway")) {
        if (!take_unicast(words, family, gateway))
            return false;
    } else if (address->length + 2U > 8 * size) {
        return complain(words, "give the subnet's length, as in /24, or add 'gateway ADDRESS'");
    } else {
        *gateway = prefix_of(family, prefix_masked(*address, address->length).address.bytes);
        gateway->address.bytes[size - 1] |= 1;
    }
    return !prefix_contains(gateway, family, address->address.bytes) ||
           complain(words, "the gateway has this address too; name another with 'gateway ADDRESS'");
}

static bool ipv4(struct words *words, struct destination to)
{
    return take_guest_address(words, to.port, FAMILY_IPV4);
}

static bool ipv6(struct words *words, struct destination to)
{
    return take_guest_address(words, to.port, FAMILY_IPV6);
}

static bool mtu(struct words *words, struct destination to)
{
    return take_number(words, "a guest's MTU", 576, LARGEST_MTU - OVERHEAD, &to.port->mtu);
}

static bool oversize(struct words *words, struct destination to)
{
    return take_either(words, "fit", "drop", &to.port->drops_oversize);
}

static bool clamp_mss(struct words *words, struct destination to)
{
    return take_either(words, "off", "on", &to.port->clamps_mss);
}

static bool max_flows(struct words *words, struct destination to)
{
    return take_number(words, "a number of flows", 1, MOST_FLOWS, &to.port->most_flows);
}

static bool hostname(struct words *words, struct destination to)
{
    return take_identifier(words, "a host name", 64, &to.port->hostname);
}

static bool domain(struct words *words, struct destination to)
{
    if (!take_identifier(words, "a domain", 128, &to.port->domain))
        return false;
    for (const char *label = to.port->domain;; label++) {
        size_t length = strcspn(label, ".");
        if (!length || length > 63)
            return complain(words, "each part of a domain has from 1 to 63 characters");
        label += length;
        if (!*label)
            return true;
    }
}

static bool dns(struct words *words, struct destination to)
{
    struct prefix server;
    if (!take_unicast(words, 0, &server))
        return false;
    VEC_PUSH(words->arena, &to.port->dns, server);
    return to.port->dns.count <= MOST_DNS_SERVERS ||
           complain(words, "a port has at most %d DNS servers", MOST_DNS_SERVERS);
}

static bool allow(struct words *words, struct destination to)
{
    struct prefix prefix;
    if (!take_subnet(words, &prefix))
        return false;
    VEC_PUSH(words->arena, &to.port->allowed, prefix);
    return true;
}

/* DIRECTION PRIORITY ACTION PREDICATE... */
static bool rule(struct words *words, struct destination to)
{
    static const char *const actions[] = { "allow", "allow-stateless", "deny" };
    struct firewall_config made;
    size_t direction, action;
    if (!TAKE_NAME(words, "a direction", direction_names, &direction) ||
        !take_number(words, "a priority", 0, UINT16_MAX, &made.priority) ||
        !TAKE_NAME(words, "an action", actions, &action))
        return false;
    made.direction = (enum unstir_direction)direction;
    made.action = (enum firewall_action)action;
    made.match_text = words_rest(words);
    made.where = words->where;
    if (!match_parse(words, &made.match))
        return false;
    if (match_names_target(made.match))
        return fail(words->err, made.where, 0,
                    "the firewall comes before the router, so it sees no target; use peer or vni");
    VEC_PUSH(words->arena, &to.port->rules, made);
    return true;
}

/* PREFIX drop | internet | via ADDRESS | subnet */
static bool route(struct words *words, struct destination to)
{
    static const char *const targets[] = { "drop", "internet", "via", "subnet" };
    struct route_config made = { 0 };
    size_t target;
    if (!take_subnet(words, &made.prefix))
        return false;
    VEC_EACH (other, &to.port->routes)
        if (prefix_equal(&other->prefix, &made.prefix))
            return complain(words, "there is already a route to %s",
                            prefix_text(&made.prefix).text);
    if (!TAKE_NAME(words, "a route's target", targets, &target) ||
        (target == TARGET_ADDRESS && !take_unicast(words, 0, &made.via)))
        return false;
    made.target = (enum route_target)target;
    VEC_PUSH(words->arena, &to.port->routes, made);
    return true;
}

static bool take_nat(struct words *words, struct port_config *port, enum nat_kind kind)
{
    struct nat_config made = { .kind = kind, .ports = { 0, UINT16_MAX } };
    if (!take_unicast(words, 0, &made.address))
        return false;
    made.where = words->where;
    VEC_EACH (other, &port->nat)
        if (kind != NAT_FLOATING && other->kind == kind &&
            other->address.family == made.address.family)
            return complain(words, "a port has one such address of each IP version");
    if (kind == NAT_SOURCE &&
        !(take_keyword(words, "ports") && take_range(words, "a port", UINT16_MAX, &made.ports) &&
          (made.ports.low || complain(words, "port 0 cannot be used"))))
        return false;
    VEC_PUSH(words->arena, &port->nat, made);
    return true;
}

static bool floating(struct words *words, struct destination to)
{
    return take_nat(words, to.port, NAT_FLOATING);
}

static bool ephemeral(struct words *words, struct destination to)
{
    return take_nat(words, to.port, NAT_EPHEMERAL);
}

static bool snat(struct words *words, struct destination to)
{
    return take_nat(words, to.port, NAT_SOURCE);
}

static const struct setting host_settings[] = {
    { "underlay", REQUIRED, underlay },
    { "address", REQUIRED, host_address },
    { "underlay-mtu", OPTIONAL, underlay_mtu },
    { "fastpath", OPTIONAL, fastpath },
};

static const struct setting network_settings[] = {
    { "vni", REQUIRED, vni },
    { "map", REPEATED, map },
    { "boundary", REPEATED, boundary },
};

static const struct setting port_settings[] = {
    { "network", REQUIRED, network },
    { "tap", OPTIONAL, tap },
    { "veth", OPTIONAL, veth },
    { "mac", REQUIRED, mac },
    { "gateway-mac", OPTIONAL, gateway_mac },
    { "ipv4", OPTIONAL, ipv4 },
    { "ipv6", OPTIONAL, ipv6 },
    { "mtu", OPTIONAL, mtu },
    { "oversize", OPTIONAL, oversize },
    { "clamp-mss", OPTIONAL, clamp_mss },
    { "max-flows", OPTIONAL, max_flows },
    { "hostname", OPTIONAL, hostname },
    { "domain", OPTIONAL, domain },
    { "dns", REPEATED, dns },
    { "allow", REPEATED, allow },
    { "rule", REPEATED, rule },
    { "route", REPEATED, route },
    { "floating", REPEATED, floating },
    { "ephemeral", REPEATED, ephemeral },
    { "snat", REPEATED, snat },
};

const struct section_type section_types[SECTION_KINDS] = {
    [SECTION_HOST] = { "host", host_settings, COUNT_OF(host_settings) },
    [SECTION_NETWORK] = { "network", network_settings, COUNT_OF(network_settings) },
    [SECTION_PORT] = { "port", port_settings, COUNT_OF(port_settings) },
};
