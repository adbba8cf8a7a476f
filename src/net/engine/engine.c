/* Making an engine, and moving it from one configuration to the next. */
#include "net/engine/port.h"

#include <string.h>

struct engine *engine_create(struct shared_host *shared, const struct engine_secrets *secrets,
                             struct engine_hooks hooks)
{
    struct engine *engine = must_calloc(1, sizeof(*engine));
    engine->shared = shared;
    engine->hooks = hooks;
    engine->entropy_key = secrets->entropy;
    shared->hash_key = secrets->table;
    (void)snprintf(shared->pass_name, SHORT_NAME_SIZE, "%s", result_names[UNSTIR_PASS]);
    for (size_t i = 0; i < TCP_STATES; i++)
        (void)snprintf(shared->tcp_state_names[i], SHORT_NAME_SIZE, "%s", tcp_state_names[i]);
    return engine;
}

static void free_port(struct engine *engine, struct port *port, bool was_used)
{
    engine->hooks.close_port(engine->hooks.context, port->slot, was_used);
    flow_table_close(&port->flows);
    memset(port->shared, 0, sizeof(*port->shared));
    free(port);
}

static void settle(const struct engine *engine)
{
    if (engine->hooks.settle)
        engine->hooks.settle(engine->hooks.context);
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (engine->ports[slot])
            free_port(engine, engine->ports[slot], true);
    config_free(engine->config);
    free(engine);
}

const struct config *engine_config(const struct engine *engine)
{
    return engine->config;
}

static struct port *port_named(const struct engine *engine, const char *name)
{
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (engine->ports[slot] && !strcmp(engine->ports[slot]->config->section.name, name))
            return engine->ports[slot];
    return NULL;
}

bool engine_find_port(const struct engine *engine, const char *name, int *slot, struct error *err)
{
    const struct port *port = port_named(engine, name);
    if (!port)
        return fail(err, NOWHERE, 0, "there is no port named '%s'", name);
    *slot = port->slot;
    return true;
}

struct port *engine_port_at(const struct engine *engine, uint32_t vni, const uint8_t *mac)
{
    uint64_t wanted = mac_number(mac);
    for (uint32_t at = directory_start(vni, wanted);; at++) {
        uint16_t entry = engine->shared->directory[at % DIRECTORY_SIZE];
        if (!entry)
            return NULL;
        struct port *port = engine->ports[entry - 1];
        if (port->shared->vni == vni && mac_number(port->shared->mac.bytes) == wanted)
            return port;
    }
}

/* Meanwhile the tc program may fail to find a port, and then hands the packet over. */
static void rebuild_directory(struct engine *engine)
{
    uint16_t directory[DIRECTORY_SIZE] = { 0 };
    for (int slot = 0; slot < MOST_PORTS; slot++) {
        if (!engine->ports[slot])
            continue;
        const struct shared_port *port = engine->ports[slot]->shared;
        uint32_t at = directory_start(port->vni, mac_number(port->mac.bytes));
        while (directory[at % DIRECTORY_SIZE])
            at++;
        directory[at % DIRECTORY_SIZE] = (uint16_t)(slot + 1);
    }
    memcpy(engine->shared->directory, directory, sizeof(directory));
}

/* A configuration that is ready to be switched to. It takes no slot that the old one uses. */
struct change {
    struct engine *engine;
    struct config *config;
    struct port *ports[MOST_PORTS];
    struct table peers_by_host;
    uint32_t next_peer;
};

static bool number_peers(struct change *change, const struct mappings *mappings, struct error *err)
{
    struct engine *engine = change->engine;
    VEC_EACH (each, &mappings->all) {
        const union address *host = &(*each)->host.address;
        struct table_entry *entry =
            table_slot(&change->config->arena, &change->peers_by_host, host, sizeof(*host));
        if (!entry->value)
            entry->value = table_get(&engine->peers_by_host, host, sizeof(*host));
        if (change->peers_by_host.count > MOST_PEERS / 2)
            return fail(err, NOWHERE, 0, "the mappings name more than %d hosts", MOST_PEERS / 2);
        if (!entry->value) {
            while (engine->peers[change->next_peer].is_configured)
                change->next_peer++;
            engine->peers[change->next_peer] = (struct peer){ 0 };
            engine->shared->peers[change->next_peer] = (struct shared_peer){ .address = *host };
            entry->value = &engine->shared->peers[change->next_peer++];
        }
        (*each)->peer = (uint16_t)((struct shared_peer *)entry->value - engine->shared->peers);
    }
    return true;
}

static bool is_same_device(const struct port_config *a, const struct port_config *b)
{
    return a->type == b->type && !strcmp(a->device, b->device) && a->most_flows == b->most_flows &&
           a->network->vni == b->network->vni &&
           mac_number(a->mac.bytes) == mac_number(b->mac.bytes);
}

static bool place_port(struct change *change, const struct port_config *config, struct error *err)
{
    struct engine *engine = change->engine;
    struct port *port = port_named(engine, config->section.name);
    if (port && is_same_device(port->config, config)) {
        change->ports[port->slot] = port;
        return true;
    }
    int slot = 0;
    while (engine->ports[slot] || change->ports[slot])
        slot++;
    void *table = engine->hooks.open_port(engine->hooks.context, slot, config,
                                          flow_table_size(config->most_flows), err);
    if (!table)
        return error_wrap(err, "port %s", config->section.name);
    port = change->ports[slot] = must_calloc(1, sizeof(*port));
    port->slot = slot;
    port->config = config;
    port->shared = &engine->shared->ports[slot];
    flow_table_open(&port->flows, table, config->most_flows, &engine->shared->hash_key,
                    port->shared->name);
    (void)snprintf(port->shared->name, PORT_NAME_SIZE, "%s", config->section.name);
    port->shared->bucket_shift = port->flows.bucket_shift;
    port->shared->vni = config->network->vni;
    port->shared->mac = config->mac;
    return true;
}

static bool prepare(struct change *change, struct error *err)
{
    const struct config *old = change->engine->config, *config = change->config;
    if (old && (strcmp(old->underlay, config->underlay) != 0 ||
                !prefix_equal(&old->address, &config->address)))
        return fail(err, config->host.where, 0, "a new underlay or address takes a restart");
    VEC_EACH (network, &config->networks)
        if (!number_peers(change, &(*network)->guests, err) ||
            !number_peers(change, &(*network)->boundaries, err))
            return false;
    VEC_EACH (port, &config->ports)
        if (!place_port(change, *port, err))
            return false;
    return true;
}

static bool is_same_section(const struct section *a, const struct section *b)
{
    bool is_same = a->statements.count == b->statements.count;
    for (size_t i = 0; is_same && i < a->statements.count; i++)
        is_same = !strcmp(a->statements.items[i].key, b->statements.items[i].key) &&
                  !strcmp(a->statements.items[i].value, b->statements.items[i].value);
    return is_same;
}

/* Whether every port is where it was, with its addresses, which are in its network's mappings. */
static bool keeps_neighbours(const struct change *change)
{
    for (int slot = 0; slot < MOST_PORTS; slot++) {
        const struct port *port = change->ports[slot];
        if (port != change->engine->ports[slot])
            return false;
        if (!port)
            continue;
        const struct port_config *next = config_port(change->config, port->config->section.name);
        for (size_t family = 0; family < FAMILIES; family++)
            if (!prefix_equal(&port->config->address[family], &next->address[family]))
                return false;
    }
    return true;
}

static void switch_port(struct port *port, struct config *whole, bool keeps_neighbours)
{
    const struct port_config *old = port->config, *config = config_port(whole, old->section.name);
    port->config = config;
    port->rules = ruleset_build(&whole->arena, config, port->rules);
    port->shared->mtu = config->mtu;
    port->shared->gateway_mac = config->gateway_mac;
    IN_ORDER();
    if (!keeps_neighbours || !is_same_section(&old->section, &config->section) ||
        !is_same_section(&old->network->section, &config->network->section))
        WRITE_ONCE(port->shared->epoch, port->shared->epoch + 1);
}

static void switch_peers(struct engine *engine, const struct table *peers_by_host)
{
    for (uint32_t i = 0; i < engine->peer_end; i++)
        engine->peers[i].is_configured = false;
    engine->peers_by_host = *peers_by_host;
    for (size_t i = 0; i < peers_by_host->capacity; i++) {
        const struct shared_peer *peer = peers_by_host->entries[i].value;
        if (peer) {
            uint32_t index = (uint32_t)(peer - engine->shared->peers);
            engine->peers[index].is_configured = true;
            engine->peer_end = MAX(engine->peer_end, index + 1);
        }
    }
}

/* Leaves the old ports in `change`. */
static void commit(struct change *change)
{
    struct engine *engine = change->engine;
    bool has_same_neighbours = keeps_neighbours(change);
    engine->shared->address = change->config->address.address;
    engine->shared->hands_off_all = !change->config->has_fastpath;
    for (int slot = 0; slot < MOST_PORTS; slot++) {
        struct port *old = engine->ports[slot];
        engine->ports[slot] = change->ports[slot];
        change->ports[slot] = old;
        if (engine->ports[slot])
            switch_port(engine->ports[slot], change->config, has_same_neighbours);
        else if (old)
            WRITE_ONCE(old->shared->epoch, 0);
    }
    switch_peers(engine, &change->peers_by_host);
    rebuild_directory(engine);
    struct config *old = engine->config;
    engine->config = change->config;
    change->config = old;
    settle(engine);
}

bool engine_configure(struct engine *engine, struct config *config, struct error *err)
{
    struct change change = { engine, config };
    bool ok = prepare(&change, err);
    if (ok)
        commit(&change);
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (change.ports[slot] && change.ports[slot] != engine->ports[slot])
            free_port(engine, change.ports[slot], ok);
    config_free(change.config);
    return ok;
}

void engine_clear_flows(struct engine *engine, int slot)
{
    struct port *port = engine->ports[slot];
    WRITE_ONCE(port->shared->epoch, port->shared->epoch + 1);
    flow_table_clear(&port->flows);
    settle(engine);
}

void engine_expire(struct engine *engine, uint64_t now_ns)
{
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (engine->ports[slot]) {
            flow_table_expire(&engine->ports[slot]->flows, now_ns);
            port_advertise(engine, engine->ports[slot], now_ns);
        }
    for (uint32_t i = 0; i < engine->peer_end; i++)
        if (engine->shared->peers[i].path_mtu && engine->peers[i].path_mtu_until_ns < now_ns)
            WRITE_ONCE(engine->shared->peers[i].path_mtu, 0);
}
