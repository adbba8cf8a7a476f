#include "net/config/match.h"

#define DEEPEST_NESTING 16

enum match_kind {
    MATCH_ALL,
    MATCH_ANY,
    MATCH_NOT,
    MATCH_SRC,
    MATCH_DST,
    MATCH_PEER,
    MATCH_SRC_MAC,
    MATCH_DST_MAC,
    MATCH_ETHERTYPE,
    MATCH_PROTOCOL,
    MATCH_SRC_PORT,
    MATCH_DST_PORT,
    MATCH_ICMP_TYPE,
    MATCH_ICMP_CODE,
    MATCH_DHCP_TYPE,
    MATCH_VNI,
    MATCH_TARGET,
};

struct match {
    enum match_kind kind;
    VEC(struct match) parts;
    VEC(struct prefix) prefixes;
    VEC(struct range) ranges;
};

static const struct field {
    const char *name, *what;
    uint32_t most;
} fields[] = {
    [MATCH_ALL] = { "all" },
    [MATCH_ANY] = { "any" },
    [MATCH_NOT] = { "not" },
    [MATCH_SRC] = { "src" },
    [MATCH_DST] = { "dst" },
    [MATCH_PEER] = { "peer" },
    [MATCH_SRC_MAC] = { "src-mac" },
    [MATCH_DST_MAC] = { "dst-mac" },
    [MATCH_ETHERTYPE] = { "ethertype", "ipv4, ipv6, arp or an ethertype", UINT16_MAX },
    [MATCH_PROTOCOL] = { "proto", "tcp, udp, icmp, icmp6 or a protocol number", UINT8_MAX },
    [MATCH_SRC_PORT] = { "src-port", "a port", UINT16_MAX },
    [MATCH_DST_PORT] = { "dst-port", "a port", UINT16_MAX },
    [MATCH_ICMP_TYPE] = { "icmp-type", "an ICMP type", UINT8_MAX },
    [MATCH_ICMP_CODE] = { "icmp-code", "an ICMP code", UINT8_MAX },
    [MATCH_DHCP_TYPE] = { "dhcp-type", "a DHCP message type", UINT8_MAX },
    [MATCH_VNI] = { "vni", "a VNI", LARGEST_VNI },
    [MATCH_TARGET] = { "target", "internet, address, subnet or a target's number", TARGET_SUBNET },
};

static const struct named_value {
    enum match_kind kind;
    const char *name;
    uint32_t value;
} named_values[] = {
    { MATCH_ETHERTYPE, "ipv4", ETHERTYPE_IP4 },  { MATCH_ETHERTYPE, "ipv6", ETHERTYPE_IP6 },
    { MATCH_ETHERTYPE, "arp", ETHERTYPE_ARP4 },  { MATCH_PROTOCOL, "tcp", PROTOCOL_TCP },
    { MATCH_PROTOCOL, "udp", PROTOCOL_UDP },     { MATCH_PROTOCOL, "icmp", PROTOCOL_ICMP },
    { MATCH_PROTOCOL, "icmp6", PROTOCOL_ICMP6 }, { MATCH_TARGET, "internet", TARGET_INTERNET },
    { MATCH_TARGET, "address", TARGET_ADDRESS }, { MATCH_TARGET, "subnet", TARGET_SUBNET },
};

static bool parse_range(struct words *words, enum match_kind kind, struct range *range)
{
    if (kind == MATCH_SRC_MAC || kind == MATCH_DST_MAC) {
        struct mac mac;
        if (!take_mac(words, &mac))
            return false;
        range->low = range->high = mac_number(mac.bytes);
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(named_values); i++)
        if (named_values[i].kind == kind && words_skip(words, named_values[i].name)) {
            range->low = range->high = named_values[i].value;
            return true;
        }
    return take_range(words, fields[kind].what, fields[kind].most, range);
}

static bool parse_values(struct words *words, struct match *match)
{
    do {
        struct prefix prefix;
        struct range range;
        if (match->kind <= MATCH_PEER) {
            if (!take_subnet(words, &prefix))
                return false;
            VEC_PUSH(words->arena, &match->prefixes, prefix);
        } else {
            if (!parse_range(words, match->kind, &range))
                return false;
            VEC_PUSH(words->arena, &match->ranges, range);
        }
    } while (words_skip(words, ","));
    return true;
}

/* Adds one term to the parts of `whole`. */
static bool parse_term(struct words *words, struct match *whole, unsigned depth)
{
    size_t kind;
    if (!TAKE_ROW(words, "a predicate", fields, &kind))
        return false;
    if (depth == DEEPEST_NESTING)
        return fail(words->err, words->where, 0, "predicates nest at most %d deep",
                    DEEPEST_NESTING);
    struct match term = { .kind = (enum match_kind)kind };
    bool ok;
    if (kind == MATCH_NOT) {
        ok = parse_term(words, &term, depth + 1);
    } else if (kind == MATCH_ALL || kind == MATCH_ANY) {
        ok = take_keyword(words, "(") && parse_term(words, &term, depth + 1);
        while (ok && !words_skip(words, ")"))
            ok = words_left(words) ? parse_term(words, &term, depth + 1) : take_keyword(words, ")");
    } else {
        ok = parse_values(words, &term);
    }
    VEC_PUSH(words->arena, &whole->parts, term);
    return ok;
}

bool match_parse(struct words *words, const struct match **match)
{
    struct match *all = NEW(words->arena, struct match);
    *match = all;
    while (words_left(words))
        if (!parse_term(words, all, 0))
            return false;
    return true;
}

static bool has_address(const struct match *match, unsigned family, const uint8_t *address)
{
    VEC_EACH (prefix, &match->prefixes)
        if (prefix_contains(prefix, family, address))
            return true;
    return false;
}

static bool has_value(const struct match *match, uint64_t value)
{
    VEC_EACH (range, &match->ranges)
        if (range->low <= value && value <= range->high)
            return true;
    return false;
}

static bool has_part(const struct match *match, const struct subject *subject, bool that_holds)
{
    VEC_EACH (part, &match->parts)
        if (match_holds(part, subject) == that_holds)
            return true;
    return false;
}

bool match_holds(const struct match *match, const struct subject *subject)
{
    const struct unstir_flow *flow = &subject->key.flow;
    switch (match->kind) {
    case MATCH_ALL:
        return !has_part(match, subject, false);
    case MATCH_ANY:
        return has_part(match, subject, true);
    case MATCH_NOT:
        return !has_part(match, subject, true);
    case MATCH_SRC:
        return has_address(match, flow->family, flow->src);
    case MATCH_DST:
        return has_address(match, flow->family, flow->dst);
    case MATCH_PEER:
        return has_address(match, flow->family,
                           subject->direction == UNSTIR_OUT ? flow->dst : flow->src);
    case MATCH_SRC_MAC:
        return has_value(match, subject->src_mac);
    case MATCH_DST_MAC:
        return has_value(match, subject->dst_mac);
    case MATCH_ETHERTYPE:
        return has_value(match, subject->ethertype);
    case MATCH_PROTOCOL:
        return flow->family && has_value(match, flow->protocol);
    case MATCH_SRC_PORT:
        return flow_has_ports(flow) && has_value(match, flow->src_port);
    case MATCH_DST_PORT:
        return flow_has_ports(flow) && has_value(match, flow->dst_port);
    case MATCH_ICMP_TYPE:
        return flow_is_icmp(flow) && has_value(match, flow->icmp_type);
    case MATCH_ICMP_CODE:
        return flow_is_icmp(flow) && has_value(match, flow->icmp_code);
    case MATCH_DHCP_TYPE:
        return subject->dhcp_type && has_value(match, subject->dhcp_type);
    case MATCH_VNI:
        return has_value(match, subject->peer_vni);
    case MATCH_TARGET:
        return has_value(match, subject->target);
    }
    return false;
}

bool match_names_target(const struct match *match)
{
    VEC_EACH (part, &match->parts)
        if (match_names_target(part))
            return true;
    return match->kind == MATCH_TARGET;
}

static bool share_a_value(const struct match *a, const struct match *b)
{
    VEC_EACH (ours, &a->ranges)
        VEC_EACH (theirs, &b->ranges)
            if (ours->low <= theirs->high && theirs->low <= ours->high)
                return true;
    VEC_EACH (ours, &a->prefixes)
        VEC_EACH (theirs, &b->prefixes)
            if (prefix_contains(ours, theirs->family, theirs->address.bytes) ||
                prefix_contains(theirs, ours->family, ours->address.bytes))
                return true;
    return false;
}

/* Why no packet meets both terms, or NULL. */
static const char *clash(const struct match *a, const struct match *b)
{
    if (a->kind == b->kind && a->kind > MATCH_NOT && !share_a_value(a, b))
        return "all of its predicates must hold, so join alternatives with commas";
    if (a->kind != MATCH_PROTOCOL)
        return NULL;
    if ((b->kind == MATCH_SRC_PORT || b->kind == MATCH_DST_PORT) && !has_value(a, PROTOCOL_TCP) &&
        !has_value(a, PROTOCOL_UDP))
        return "only TCP and UDP have ports";
    if ((b->kind == MATCH_ICMP_TYPE || b->kind == MATCH_ICMP_CODE) &&
        !has_value(a, PROTOCOL_ICMP) && !has_value(a, PROTOCOL_ICMP6))
        return "only ICMP has types and codes";
    return NULL;
}

const char *match_why_never(const struct match *match)
{
    VEC_EACH (a, &match->parts)
        VEC_EACH (b, &match->parts)
            if (clash(a, b))
                return clash(a, b);
    return NULL;
}
