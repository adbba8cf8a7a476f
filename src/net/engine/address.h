/* IP prefixes and flows: comparing them, and writing them for people. */
#pragma once

#include <stddef.h>

#include "net/engine/shared.h"

/* An address is a prefix of full length. Bits past the length may be set, as in 10.0.0.5/24. */
struct prefix {
    union address address;
    uint8_t family; /* 0 for none */
    uint8_t length;
};

/* Returned by value, so that it can be an argument of printf. */
struct text {
    char text[128];
};

static inline size_t address_size(unsigned family)
{
    return family == FAMILY_IPV4 ? 4 : 16;
}

/* 0 for IPv4 and 1 for IPv6, for settings that exist once for each. */
static inline size_t family_index(unsigned family)
{
    return family == FAMILY_IPV6;
}

struct prefix prefix_of(unsigned family, const uint8_t *address);
/* With that length, and the bits past it cleared. */
struct prefix prefix_masked(struct prefix prefix, unsigned length);
bool prefix_contains(const struct prefix *prefix, unsigned family, const uint8_t *address);
bool prefix_equal(const struct prefix *a, const struct prefix *b);
struct prefix link_local_address(const struct mac *mac);

/* The flow that an answer has. */
union flow_key flow_reverse(const union flow_key *key);
bool flow_has_ports(const struct unstir_flow *flow);
bool flow_is_icmp(const struct unstir_flow *flow);
bool flow_is_echo(const struct unstir_flow *flow);

struct text address_text(unsigned family, const uint8_t *address);
struct text prefix_text(const struct prefix *prefix);
struct text mac_text(const struct mac *mac);
struct text protocol_text(unsigned protocol);
struct text flow_text(const struct unstir_flow *flow);
