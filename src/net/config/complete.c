/* What no single line shows: missing settings, and clashes between sections. */
#include "net/config/settings.h"

#include <string.h>

#include "net/engine/packet.h"

static struct srcpos place_of(const struct section *section, const char *key)
{
    const struct statement *statement = section_find(section, key);
    return statement ? statement->where : section->where;
}

static void check_required(const struct section *section, enum section_kind kind,
                           struct warner mistakes)
{
    const struct section_type *type = &section_types[kind];
    for (const struct setting *each = type->settings; each < type->settings + type->count; each++)
        if (section->kind && each->occurrence == REQUIRED && !section_find(section, each->name))
            warn_at(mistakes, section->where, "this section needs '%s = ...'", each->name);
}

static void check_nat_clashes(const struct port_config *port, const struct port_config *other,
                              struct warner mistakes)
{
    VEC_EACH (ours, &port->nat)
        VEC_EACH (theirs, &other->nat)
            if ((port != other || theirs < ours) &&
                prefix_equal(&ours->address, &theirs->address) &&
                ours->ports.low <= theirs->ports.high && theirs->ports.low <= ours->ports.high)
                warn_at(mistakes, ours->where, "port %s already uses %s%s, on line %u",
                        other->section.name, ours->kind == NAT_SOURCE ? "these ports of " : "",
                        prefix_text(&ours->address).text, theirs->where.line);
}

static void check_clashes(const struct port_config *port, const struct port_config *other,
                          struct warner mistakes)
{
    if (port->device && other->device && !strcmp(port->device, other->device))
        warn_at(mistakes, place_of(&port->section, port->type == DEVICE_TAP ? "tap" : "veth"),
                "port %s already uses the device %s", other->section.name, port->device);
    if (port->network && port->network == other->network && mac_number(port->mac.bytes) &&
        mac_number(port->mac.bytes) == mac_number(other->mac.bytes))
        warn_at(mistakes, place_of(&port->section, "mac"),
                "port %s, in the same network, already has this MAC address", other->section.name);
    check_nat_clashes(port, other, mistakes);
}

/* A line may map a local guest too, so that every host can have the same list. */
static void map_local_address(struct config *config, const struct port_config *port, size_t family,
                              struct warner mistakes)
{
    const struct prefix *address = &port->address[family];
    struct mapping_config *mapping = NEW(&config->arena, struct mapping_config);
    *mapping = (struct mapping_config){ prefix_of(address->family, address->address.bytes),
                                        config->address, port->mac, port->network->vni };
    const struct mapping_config *found =
        mappings_add(&config->arena, &port->network->guests, mapping);
    if (found != mapping && (!prefix_equal(&found->host, &mapping->host) ||
                             mac_number(found->mac.bytes) != mac_number(port->mac.bytes)))
        warn_at(mistakes, place_of(&port->section, family ? "ipv6" : "ipv4"),
                "in network %s, %s already belongs to %s on host %s", port->network_name,
                prefix_text(&mapping->prefix).text, mac_text(&found->mac).text,
                prefix_text(&found->host).text);
}

static void route_own_subnet(struct arena *arena, struct port_config *port, size_t family)
{
    struct route_config own = { .target = TARGET_SUBNET };
    own.prefix = prefix_masked(port->address[family], port->address[family].length);
    VEC_EACH (route, &port->routes)
        if (prefix_equal(&route->prefix, &own.prefix))
            return;
    VEC_PUSH(arena, &port->routes, own);
}

static void complete_port(struct config *config, struct port_config *port, struct warner mistakes)
{
    const struct section *section = &port->section;
    check_required(section, SECTION_PORT, mistakes);
    if (!section_find(section, "tap") && !section_find(section, "veth"))
        warn_at(mistakes, section->where, "this section needs 'tap = DEVICE' or 'veth = DEVICE'");
    if (!section_find(section, "ipv4") && !section_find(section, "ipv6"))
        warn_at(mistakes, section->where, "this section needs 'ipv4 = ...' or 'ipv6 = ...'");
    if (port->device && config->underlay && !strcmp(port->device, config->underlay))
        warn_at(mistakes, section->where, "%s is the underlay, so it cannot be a port",
                port->device);
    if (mac_number(port->mac.bytes) == mac_number(port->gateway_mac.bytes))
        warn_at(mistakes, place_of(section, "mac"), "the gateway has this MAC address too");
    if (section_find(section, "ipv6") && port->mtu < IPV6_LEAST_MTU)
        warn_at(mistakes, place_of(section, "mtu"), "IPv6 needs an MTU of %d", IPV6_LEAST_MTU);
    VEC_EACH (nat, &port->nat)
        if (!section_find(section, nat->address.family == FAMILY_IPV4 ? "ipv4" : "ipv6"))
            warn_at(mistakes, nat->where,
                    "the port has no address of this IP version to translate");
    check_nat_clashes(port, port, mistakes);

    port->network = port->network_name ? config_network(config, port->network_name) : NULL;
    if (port->network_name && !port->network)
        warn_at(mistakes, place_of(section, "network"), "there is no [network %s]",
                port->network_name);
    for (size_t family = 0; port->network && family < FAMILIES; family++)
        if (port->gateway[family].family) {
            map_local_address(config, port, family, mistakes);
            route_own_subnet(&config->arena, port, family);
        }
}

static void default_vni(struct mappings *mappings, uint32_t vni)
{
    VEC_EACH (mapping, &mappings->all)
        if ((*mapping)->vni == NO_VNI)
            (*mapping)->vni = vni;
}

void config_complete(struct config *config, struct warner mistakes)
{
    check_required(&config->host, SECTION_HOST, mistakes);
    VEC_EACH (each, &config->networks) {
        struct network_config *network = *each;
        check_required(&network->section, SECTION_NETWORK, mistakes);
        default_vni(&network->guests, network->vni);
        default_vni(&network->boundaries, network->vni);
        for (struct network_config **other = config->networks.items; other < each; other++)
            if (network->vni != NO_VNI && (*other)->vni == network->vni)
                warn_at(mistakes, place_of(&network->section, "vni"),
                        "network %s already has this VNI", (*other)->section.name);
    }
    VEC_EACH (port, &config->ports) {
        complete_port(config, *port, mistakes);
        for (struct port_config **other = config->ports.items; other < port; other++)
            check_clashes(*port, *other, mistakes);
    }
}

void config_check_mtu(const struct config *config, uint32_t underlay_mtu, struct warner warnings)
{
    VEC_EACH (each, &config->ports) {
        const struct port_config *port = *each;
        uint32_t fits = underlay_mtu - OVERHEAD;
        struct srcpos where = place_of(&port->section, "mtu");
        if (port->mtu > fits)
            warn_at(
                warnings, where,
                "warning: port %s has an MTU of %u, which with %d bytes of overhead exceeds the "
                "underlay's %u; %s. Set mtu = %u, or raise the underlay's to %u",
                port->section.name, port->mtu, OVERHEAD, underlay_mtu,
                port->drops_oversize
                    ? "with oversize = drop, larger packets are lost and TCP will stall"
                    : "larger packets will be cut, fragmented or refused with ICMP",
                fits, port->mtu + OVERHEAD);
        if (port->address[1].family && fits < IPV6_LEAST_MTU)
            warn_at(warnings, where,
                    "warning: the underlay leaves port %s %u bytes, and IPv6 needs %d",
                    port->section.name, fits, IPV6_LEAST_MTU);
    }
}

void config_check_rules(const struct config *config, struct warner warnings)
{
    VEC_EACH (port, &config->ports)
        VEC_EACH (rule, &(*port)->rules) {
            const char *cause = match_why_never(rule->match);
            if (cause)
                warn_at(warnings, rule->where, "warning: port %s: no packet can match '%s': %s",
                        (*port)->section.name, rule->match_text, cause);
        }
}
