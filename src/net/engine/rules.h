/* The rules of a port's five layers, made from its configuration. */
#pragma once

#include "net/engine/gateway.h"
#include "net/engine/names.h"

enum action {
    ACTION_ALLOW,
    ACTION_ALLOW_WITH_STATE,
    ACTION_DENY,
    ACTION_NOTE,      /* the router's: says where the packet goes */
    ACTION_TRANSLATE, /* a rewrite with state */
    ACTION_ENCAPSULATE,
    ACTION_DECAPSULATE,
    ACTION_HAIRPIN,
};

struct rule {
    uint32_t priority;
    enum action action;
    const struct match *match; /* NULL in a layer's default */
    union {
        enum unstir_reason reason;
        const struct route_config *route;
        const struct nat_config *nat;
        responder *respond;
    };
    const char *match_text, *action_text;
    const char *text; /* all of it, for probes */
    uint64_t hits;
    size_t order; /* settles a tie in priority */
};

/* Sorted by priority. The last is the layer's default. */
struct rule_list {
    VEC(struct rule) rules;
};

struct ruleset {
    struct rule_list lists[LAYERS][DIRECTIONS];
};

/* Rules that `old` has too keep their hit counts. It may be NULL. */
struct ruleset *ruleset_build(struct arena *arena, const struct port_config *port,
                              const struct ruleset *old);
