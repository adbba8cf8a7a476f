/*
 * `unstir net run`: an engine, joined to this network namespace's devices by one thread.
 *
 *     guest ─► port's device ─► tc ─ hit ─► underlay        and the same in reverse
 *                                └─ else ─► TAP ─► engine ─► TAP ─► tc ─► underlay
 *
 * Each port has its own TAP device, and so its own queue, which a neighbour cannot fill. The tc
 * filters outlive the process: if it is killed, known flows go on, and new ones are dropped.
 */
#pragma once

#include "net/engine/engine.h"
#include "net/host/tap.h"

#define MOST_CLIENTS 64

/* Runs until SIGINT or SIGTERM. Says on `log` what is wrong, and prints a line when it is ready. */
bool host_run(const char *config_path, FILE *log);

/* Reports the file's mistakes and warnings, and says whether it can be used. */
bool host_check(const char *config_path, FILE *log);

/* The rest is for the files of this folder. */

struct endpoint {
    char device[DEVICE_NAME_SIZE]; /* empty in a free slot */
    uint32_t ifindex;
    struct tap handoff;
    enum device_type type;
    bool was_created, was_filtered; /* by us; before us */
    const struct tap *captures[CAPTURE_SIDES];
};

struct client {
    int fd;
    struct tap capture;
    size_t side;               /* of the capture */
    char port[PORT_NAME_SIZE]; /* whose packets it takes; empty for all */
};

struct host {
    const char *config_path;
    FILE *log;
    struct fastpath *fastpath;
    struct shared_host *shared;
    struct engine *engine;
    struct netlink *netlink;
    int poller, signals, link_changes, icmp, listener;
    uint32_t coalescer_ifindex, next_peer;
    struct endpoint underlay, ports[MOST_PORTS];
    struct client clients[MOST_CLIENTS];
    uint8_t frame[HEADROOM + LARGEST_FRAME];
};

enum source {
    FROM_PORT,
    FROM_UNDERLAY,
    FROM_CLIENT,
    FROM_LISTENER,
    FROM_LINKS,
    FROM_ICMP,
    FROM_SIGNAL
};

static inline struct endpoint *endpoint_at(struct host *host, int slot)
{
    return slot == UNDERLAY ? &host->underlay : &host->ports[slot];
}

bool host_watch(struct host *host, int fd, enum source source, int index, struct error *err);
/* The clock of the tc program's bpf_ktime_get_coarse_ns(). */
uint64_t host_now_ns(void);
struct warner warner_to(FILE *log);

/*
 * Takes the configuration, which may be NULL after mistakes. Changes everything or nothing, and
 * gives only the warnings that the change brings about.
 */
bool host_configure(struct host *host, struct config *config, FILE *log);

/* devices.c */
struct engine_hooks devices_hooks(struct host *host);
bool devices_open_underlay(struct host *host, const struct config *config, struct error *err);
void devices_close_underlay(struct host *host);
/* Catches up with the devices' MTUs, and with any that have been made anew. */
void devices_refresh(struct host *host);
void devices_refresh_next_hops(struct host *host, uint64_t now_ns);

/* commands.c */
void commands_accept(struct host *host);
void commands_serve(struct host *host, struct client *client);
void commands_hang_up(struct host *host, struct client *client);
/* After a change: captures take in the ports that it made, and end if it removed theirs. */
void commands_follow_ports(struct host *host);
