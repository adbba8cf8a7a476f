/* Joins the engine's ports and its underlay to real devices, and keeps up with changes to them. */
#include "net/host/host.h"

#include <errno.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

#include "net/engine/port.h"

#define COALESCER "unstir-gro"
#define NEXT_HOP_LIFETIME_NS SECONDS(3)
#define NEXT_HOPS_AT_A_TIME 512

static bool is_of_type(const struct link *link, enum device_type type)
{
    return link->is_ethernet && !strcmp(link->kind, type == DEVICE_TAP ? "tun" : "veth");
}

static bool find_device(struct host *host, struct endpoint *port, struct link *link,
                        struct error *err)
{
    if (!link_get(host->netlink, port->device, link, err)) {
        if (port->type != DEVICE_TAP || err->cause != ENODEV || !tap_create(port->device, err))
            return false;
        port->was_created = true;
        if (!link_get(host->netlink, port->device, link, err))
            return false;
    }
    if (link->has_master)
        return fail(err, NOWHERE, 0,
                    "%s belongs to a bridge or the like, whose packets would bypass the firewall; "
                    "'ip link set %s nomaster' frees it",
                    port->device, port->device);
    return is_of_type(link, port->type) ||
           fail(err, NOWHERE, 0, "%s is not a %s device", port->device,
                port->type == DEVICE_TAP ? "TAP" : "veth");
}

/* A device that was in use keeps its filter, which now drops all, so its guest stays cut off. */
static void close_port(void *context, int slot, bool was_used)
{
    struct host *host = context;
    struct endpoint *port = &host->ports[slot];
    fastpath_unbind(host->fastpath, port->ifindex, slot);
    fastpath_unbind(host->fastpath, port->handoff.ifindex, slot);
    fastpath_close_table(host->fastpath, slot);
    close_fd(&port->handoff.fd);
    if (!was_used && port->ifindex && port->was_created)
        link_delete(host->netlink, port->ifindex);
    else if (!was_used && port->ifindex && !port->was_filtered)
        fastpath_detach(PROGRAM_PORT, port->ifindex);
    *port = (struct endpoint){ 0 };
}

static void *open_port(void *context, int slot, const struct port_config *config, size_t table_size,
                       struct error *err)
{
    struct host *host = context;
    struct endpoint *port = &host->ports[slot];
    *port = (struct endpoint){ .type = config->type, .handoff.fd = -1 };
    (void)snprintf(port->device, sizeof(port->device), "%s", config->device);
    struct link link;
    void *table = NULL;
    if (find_device(host, port, &link, err)) {
        port->ifindex = link.ifindex;
        port->was_filtered = fastpath_is_attached(PROGRAM_PORT, link.ifindex);
        if (tap_open(&port->handoff, host->netlink, host->fastpath, PROGRAM_SEND, true, err) &&
            host_watch(host, port->handoff.fd, FROM_PORT, slot, err) &&
            fastpath_attach(host->fastpath, PROGRAM_PORT, link.ifindex, err))
            table = fastpath_open_table(host->fastpath, slot, table_size, err);
    }
    if (!table) {
        close_port(host, slot, false);
        return NULL;
    }
    host->shared->ports[slot].handoff_ifindex = port->handoff.ifindex;
    return table;
}

static void log_for_port(const struct host *host, int slot, struct error *err)
{
    error_wrap(err, "port %s", host->shared->ports[slot].name);
    error_print(err, "unstir net", host->log);
}

static void refresh_port(struct host *host, int slot)
{
    struct endpoint *port = &host->ports[slot];
    struct shared_port *shared = &host->shared->ports[slot];
    struct link link;
    struct error err;
    if (!link_get(host->netlink, port->device, &link, &err) || !is_of_type(&link, port->type))
        return;
    WRITE_ONCE(shared->has_remote_peer, port->type == DEVICE_VETH && link.has_remote_peer);
    /* A veth would drop what exceeds the MTU of this end before the engine could count it. */
    if (port->type == DEVICE_VETH && link.mtu < shared->mtu &&
        !link_set_mtu(host->netlink, link.ifindex, shared->mtu, &err))
        log_for_port(host, slot, &err);
    if (link.ifindex == shared->ifindex)
        return;
    fastpath_unbind(host->fastpath, shared->ifindex, slot);
    WRITE_ONCE(shared->ifindex, link.ifindex);
    port->ifindex = link.ifindex;
    fastpath_bind(host->fastpath, port->handoff.ifindex, slot);
    fastpath_bind(host->fastpath, link.ifindex, slot);
    device_silence(port->device);
    if (!fastpath_attach(host->fastpath, PROGRAM_PORT, link.ifindex, &err) ||
        !link_set_up(host->netlink, link.ifindex, &err))
        log_for_port(host, slot, &err);
}

static bool refresh_underlay(struct host *host, const struct config *config, struct error *err)
{
    struct link link;
    bool exists = link_get(host->netlink, config->underlay, &link, err);
    WRITE_ONCE(host->shared->underlay_is_down, !exists || !link.is_up);
    if (!exists)
        return false;
    if (!link.is_ethernet)
        return fail(err, NOWHERE, 0, "the underlay, %s, is not an Ethernet device",
                    config->underlay);
    uint32_t mtu = MAX(link.mtu, IPV6_LEAST_MTU);
    WRITE_ONCE(host->shared->underlay_mtu,
               config->underlay_mtu ? MIN(mtu, config->underlay_mtu) : mtu);
    host->shared->underlay_mac = link.mac;
    if (link.ifindex == host->shared->underlay_ifindex)
        return true;
    WRITE_ONCE(host->shared->underlay_ifindex, link.ifindex);
    return fastpath_attach(host->fastpath, PROGRAM_UNDERLAY, link.ifindex, err);
}

void devices_refresh(struct host *host)
{
    struct error err;
    /* An underlay that has gone may come back, and that is a change too. */
    if (!refresh_underlay(host, engine_config(host->engine), &err) && err.cause != ENODEV)
        error_print(&err, "unstir net", host->log);
    for (int slot = 0; slot < MOST_PORTS; slot++)
        if (host->engine->ports[slot])
            refresh_port(host, slot);
}

static void settle(void *context)
{
    struct host *host = context;
    devices_refresh(host);
    fastpath_settle(host->fastpath);
}

static bool send_frame(void *context, int slot, const uint8_t *frame, size_t length)
{
    struct host *host = context;
    return !(slot == UNDERLAY && host->shared->underlay_is_down) &&
           tap_write(&endpoint_at(host, slot)->handoff, frame, length);
}

static void capture(void *context, int slot, enum capture_side side, const uint8_t *frame,
                    size_t length)
{
    tap_write(endpoint_at(context, slot)->captures[side], frame, length);
}

struct engine_hooks devices_hooks(struct host *host)
{
    return (struct engine_hooks){ host, open_port, close_port, settle, send_frame, capture };
}

static bool check_address(const struct config *config, struct error *err)
{
    struct sockaddr_in6 address = { .sin6_family = AF_INET6 };
    memcpy(&address.sin6_addr, &config->address.address, sizeof(address.sin6_addr));
    AUTO_CLOSE int fd = socket(AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return (fd >= 0 && !bind(fd, (const struct sockaddr *)&address, sizeof(address))) ||
           fail(err, section_find(&config->host, "address")->where, errno,
                "warning: this host does not have the address yet, so others may not reach it");
}

static bool try_coalescer(struct host *host, const char *kind, struct error *err)
{
    struct link link;
    if (!link_add_tunnel(host->netlink, COALESCER, kind, err) ||
        !link_get(host->netlink, COALESCER, &link, err))
        return false;
    device_silence(COALESCER);
    if (fastpath_attach(host->fastpath, PROGRAM_UNCLAIMED, link.ifindex, err) &&
        link_set_up(host->netlink, link.ifindex, err))
        host->coalescer_ifindex = link.ifindex;
    else
        link_delete(host->netlink, link.ifindex);
    return host->coalescer_ifindex;
}

/*
 * The kernel coalesces a tunnel's TCP segments before tc runs, but only if a tunnel device listens
 * on its port. So one does, though the tc program takes its packets. VXLAN's will do, since its
 * header has the shape of Geneve's without options, and coalescing only compares headers.
 */
static bool open_coalescer(struct host *host, struct error *err)
{
    struct link old;
    if (link_get(host->netlink, COALESCER, &old, err))
        link_delete(host->netlink, old.ifindex);
    return try_coalescer(host, "geneve", err) || try_coalescer(host, "vxlan", err) ||
           error_wrap(err, "warning: incoming TCP will be slower, as it cannot be coalesced");
}

/* A killed engine's filters go on serving its flows, even on devices that are ports no more. */
static void take_over_filters(const struct host *host)
{
    struct if_nameindex *devices = if_nameindex();
    struct error err;
    for (const struct if_nameindex *device = devices; device && device->if_index; device++) {
        if (fastpath_is_attached(PROGRAM_PORT, device->if_index))
            fastpath_attach(host->fastpath, PROGRAM_PORT, device->if_index, &err);
        if (device->if_index != host->shared->underlay_ifindex)
            fastpath_detach(PROGRAM_UNDERLAY, device->if_index);
    }
    if (devices)
        if_freenameindex(devices);
}

bool devices_open_underlay(struct host *host, const struct config *config, struct error *err)
{
    struct tap *handoff = &host->underlay.handoff;
    if (!tap_open(handoff, host->netlink, host->fastpath, PROGRAM_SEND, false, err) ||
        !host_watch(host, handoff->fd, FROM_UNDERLAY, 0, err))
        return false;
    host->shared->handoff_ifindex = handoff->ifindex;
    if (!refresh_underlay(host, config, err))
        return false;
    take_over_filters(host);
    if (!check_address(config, err))
        error_print(err, "unstir net", host->log);
    if (!open_coalescer(host, err))
        error_print(err, "unstir net", host->log);
    return true;
}

void devices_close_underlay(struct host *host)
{
    if (host->shared && host->shared->underlay_ifindex)
        fastpath_detach(PROGRAM_UNDERLAY, host->shared->underlay_ifindex);
    if (host->coalescer_ifindex)
        link_delete(host->netlink, host->coalescer_ifindex);
    close_fd(&host->underlay.handoff.fd);
}

void devices_refresh_next_hops(struct host *host, uint64_t now_ns)
{
    const struct engine *engine = host->engine;
    for (uint32_t seen = 0, asked = 0; seen < engine->peer_end && asked < NEXT_HOPS_AT_A_TIME;
         seen++) {
        uint32_t index = host->next_peer++ % engine->peer_end;
        struct shared_peer *peer = &host->shared->peers[index];
        if (!engine->peers[index].is_configured || !engine->peers[index].is_active ||
            peer->next_hop_until > now_ns + NEXT_HOP_LIFETIME_NS / 2)
            continue;
        struct mac mac;
        bool is_known =
            link_next_hop(host->netlink, host->shared->underlay_ifindex, &peer->address, &mac);
        if (is_known)
            WRITE_ONCE(peer->next_hop, mac_number(mac.bytes));
        WRITE_ONCE(peer->next_hop_until, is_known ? now_ns + NEXT_HOP_LIFETIME_NS : 0);
        asked++;
    }
}
