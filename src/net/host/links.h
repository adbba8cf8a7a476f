/* Network devices, routes and neighbours, in the caller's network namespace. */
#pragma once

#include "base/error.h"
#include "net/config/config.h"

struct link {
    uint32_t ifindex, mtu;
    struct mac mac;
    char kind[DEVICE_NAME_SIZE]; /* "veth", "tun"; empty for hardware */
    bool is_ethernet, is_up, is_running;
    bool has_remote_peer, has_master;
    uint64_t tx_dropped;
};

struct netlink;

struct netlink *netlink_open(struct error *err);
void netlink_close(struct netlink *netlink);
/* A descriptor that does not block, and has something to read whenever a device changes; or -1. */
int netlink_watch_links(struct error *err);

/* The error's cause is ENODEV if there is none. */
bool link_get(struct netlink *netlink, const char *name, struct link *link, struct error *err);
bool link_set_up(struct netlink *netlink, uint32_t ifindex, struct error *err);
bool link_set_mtu(struct netlink *netlink, uint32_t ifindex, uint32_t mtu, struct error *err);
/* Lets that many packets wait for a TAP device's reader, and no others in front of the device. */
bool link_set_queue(struct netlink *netlink, uint32_t ifindex, uint32_t length, struct error *err);
/* A device of Linux's own, "geneve" or "vxlan", that listens on Geneve's port. */
bool link_add_tunnel(struct netlink *netlink, const char *name, const char *kind,
                     struct error *err);
void link_delete(struct netlink *netlink, uint32_t ifindex);

/* The MAC address by which the host is reached, if known. Also has the kernel confirm it. */
bool link_next_hop(struct netlink *netlink, uint32_t ifindex, const union address *host,
                   struct mac *mac);
