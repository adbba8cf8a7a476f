/*
 * One host's configuration. The text is the truth: a change over the control socket edits the text
 * and parses all of it again, so it applies whole or not at all, and is checked as a file would be.
 * docs/net.md describes the format, which every later release must keep reading.
 */
#pragma once

#include "base/table.h"
#include "net/config/match.h"

#define CONFIG_VERSION 1
#define LARGEST_CONFIG (64 * MIB)
#define DEVICE_NAME_SIZE 16
#define FAMILIES 2
#define MOST_DNS_SERVERS 8

struct statement {
    struct srcpos where;
    const char *key, *value; /* with single spaces and no comment */
};

struct section {
    struct srcpos where;
    const char *kind, *name; /* the host's name is "" */
    VEC(struct statement) statements;
};

/* Where the guest or boundary that has these addresses is. */
struct mapping_config {
    struct prefix prefix, host;
    struct mac mac;
    uint32_t vni;
    const struct mapping_config *alternative; /* another boundary for the same prefix */
    uint16_t peer;                            /* the engine's index for the host */
};

/* Finds the longest prefix with one look-up for each length in use. */
struct mappings {
    VEC(struct mapping_config *) all;
    struct table by_prefix;
    bool has_length[FAMILIES][129];
};

struct network_config {
    struct section section;
    uint32_t vni;
    struct mappings guests, boundaries;
};

enum firewall_action {
    FIREWALL_ALLOW,
    FIREWALL_ALLOW_STATELESS,
    FIREWALL_DENY
};

struct firewall_config {
    enum unstir_direction direction;
    uint32_t priority;
    enum firewall_action action;
    const struct match *match;
    const char *match_text;
    struct srcpos where;
};

struct route_config {
    struct prefix prefix, via;
    enum route_target target; /* TARGET_NONE drops */
};

enum nat_kind {
    NAT_FLOATING,
    NAT_EPHEMERAL,
    NAT_SOURCE
};

struct nat_config {
    enum nat_kind kind;
    struct prefix address;
    struct range ports;
    struct srcpos where;
};

enum device_type {
    DEVICE_TAP,
    DEVICE_VETH
};

struct port_config {
    struct section section;
    const char *network_name, *device, *hostname, *domain;
    struct network_config *network;
    enum device_type type;
    struct mac mac, gateway_mac;
    struct prefix address[FAMILIES], gateway[FAMILIES]; /* an address has its subnet's length */
    uint32_t mtu, most_flows;
    bool drops_oversize, clamps_mss;
    VEC(struct prefix) allowed, dns;
    VEC(struct firewall_config) rules;
    VEC(struct route_config) routes;
    VEC(struct nat_config) nat;
};

struct config {
    struct arena arena;
    const char *file, *text;
    struct section host;
    const char *underlay;
    struct prefix address;
    uint32_t underlay_mtu; /* an upper bound on the device's own; 0 for none */
    bool has_fastpath;
    VEC(struct network_config *) networks;
    VEC(struct port_config *) ports;
};

/* Reports every mistake, and gives NULL if there was one. */
struct config *config_parse(const char *file, const char *text, size_t size,
                            struct warner mistakes);
struct config *config_read(const char *path, struct warner mistakes);
void config_free(struct config *config);

/* Warns of each port whose packets may not fit an underlay with this MTU. */
void config_check_mtu(const struct config *config, uint32_t underlay_mtu, struct warner warnings);
/* Warns of each rule that no packet can match. */
void config_check_rules(const struct config *config, struct warner warnings);

/* NULL if there is none. */
struct network_config *config_network(const struct config *config, const char *name);
struct port_config *config_port(const struct config *config, const char *name);
const struct statement *section_find(const struct section *section, const char *key);
const struct mapping_config *mappings_find(const struct mappings *mappings, unsigned family,
                                           const uint8_t *address);

/*
 * Gives the text after a change, which is yet to be checked. `words` is one of:
 *
 *     add port NAME KEY=VALUE...      remove port NAME      (and the same for a network)
 *     add KEY SECTION VALUE           remove KEY SECTION START-OF-VALUE
 *     set KEY SECTION VALUE
 */
bool config_edit(struct arena *arena, const struct config *config, size_t count, char **words,
                 const char **text, struct error *err);
