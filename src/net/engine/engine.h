/*
 * The packet engine: packets and a time go in, and packets come out. It does no I/O, has no clock,
 * and allocates only when it is configured.
 *
 * A *port* joins one guest to the network. The first packet of a flow crosses the port's *layers*
 * (layers.h), and what they do to it is composed into one entry of the *unified flow table*, or UFT
 * (flows.h). Later packets hit that entry, here or in the tc program (shared.h). A change to the
 * rules raises the port's *epoch*, which makes every older entry a miss. Size is checked for each
 * packet, and never cached, since the underlay's MTU changes without the rules (sizes.h).
 */
#pragma once

#include "net/config/config.h"
#include "net/engine/packet.h"

#define UNDERLAY (-1) /* in the place of a port's slot */

struct engine;

struct engine_hooks {
    void *context;
    /* Gives the zeroed memory of a new port's UFT, or NULL. */
    void *(*open_port)(void *context, int slot, const struct port_config *port, size_t table_size,
                       struct error *err);
    /* `was_used` is false if the change that opened it is being undone. */
    void (*close_port)(void *context, int slot, bool was_used);
    /* Returns once no packet that saw the old epochs is still being handled. May be NULL. */
    void (*settle)(void *context);
    bool (*send)(void *context, int slot, const uint8_t *frame, size_t length);
    /* Called only while that side's capture_ifindex is set. */
    void (*capture)(void *context, int slot, enum capture_side side, const uint8_t *frame,
                    size_t length);
};

/* Guests must not be able to guess these. */
struct engine_secrets {
    struct hash_key table, entropy;
};

/* `shared` is zeroed, and outlives the engine. The caller sets its underlay_mtu. */
struct engine *engine_create(struct shared_host *shared, const struct engine_secrets *secrets,
                             struct engine_hooks hooks);
void engine_destroy(struct engine *engine);

/* Changes everything or nothing. The engine owns `config` from here on, even on failure. */
bool engine_configure(struct engine *engine, struct config *config, struct error *err);
const struct config *engine_config(const struct engine *engine);
bool engine_find_port(const struct engine *engine, const char *name, int *slot, struct error *err);
void engine_clear_flows(struct engine *engine, int slot);

/* A frame has HEADROOM in front of it, and is changed in place. */
void engine_from_guest(struct engine *engine, int slot, uint8_t *frame, size_t length,
                       const struct offload *offload, uint64_t now_ns);
void engine_from_underlay(struct engine *engine, uint8_t *frame, size_t length, uint64_t now_ns);

/* Takes an ICMPv6 "packet too big" from the underlay, and says whether it was believed. */
bool engine_path_too_big(struct engine *engine, uint8_t *message, size_t length, uint64_t now_ns);

/* Does a bounded part of the work of expiry. Call it a few times a second. */
void engine_expire(struct engine *engine, uint64_t now_ns);
