/* The predicates of rules: their language, and whether one holds for a packet. */
#pragma once

#include "net/config/words.h"

enum route_target {
    TARGET_NONE,
    TARGET_INTERNET,
    TARGET_ADDRESS,
    TARGET_SUBNET
};

/* What a predicate can look at. */
struct subject {
    union flow_key key;
    uint64_t src_mac, dst_mac;
    enum unstir_direction direction;
    uint16_t ethertype;
    uint8_t dhcp_type; /* 0 unless this is a DHCP or DHCPv6 message to a server */
    /* Notes that layers leave for later ones. */
    enum route_target target;
    uint32_t peer_vni;
};

#define NO_VNI UINT32_MAX

struct match;

/*
 * Reads terms up to the end of the line, all of which must hold:
 *
 *     term = FIELD VALUE,... | "not" term | "any" "(" term... ")" | "all" "(" term... ")"
 */
bool match_parse(struct words *words, const struct match **match);
bool match_holds(const struct match *match, const struct subject *subject);
bool match_names_target(const struct match *match);
/* NULL, unless two of the outermost terms exclude each other. */
const char *match_why_never(const struct match *match);
