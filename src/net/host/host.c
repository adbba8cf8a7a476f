/* Starting, the loop, and stopping. */
#include "net/host/host.h"

#include <errno.h>
#include <netinet/icmp6.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/un.h>
#include <time.h>

#include "net/host/control.h"

#define TICK_MS 250
#define PACKETS_A_TURN 32

static void print_warning(void *context, const struct error *warning)
{
    error_print(warning, "unstir net", context);
}

struct warner warner_to(FILE *log)
{
    return (struct warner){ print_warning, log };
}

uint64_t host_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

bool host_watch(struct host *host, int fd, enum source source, int index, struct error *err)
{
    struct epoll_event event = { EPOLLIN, { .u64 = (uint64_t)source << 32 | (uint32_t)index } };
    return !epoll_ctl(host->poller, EPOLL_CTL_ADD, fd, &event) ||
           fail(err, NOWHERE, errno, "cannot wait for events");
}

static void warn_of(const struct host *host, struct warner warnings)
{
    config_check_mtu(engine_config(host->engine), host->shared->underlay_mtu, warnings);
    config_check_rules(engine_config(host->engine), warnings);
}

struct news {
    struct arena *arena;
    struct table said;
    FILE *log; /* NULL while the old warnings are gathered */
};

static void print_if_new(void *context, const struct error *warning)
{
    struct news *news = context;
    if (!news->log)
        table_put_text(news->arena, &news->said, arena_strdup(news->arena, warning->text), news);
    else if (!table_get_text(&news->said, warning->text))
        print_warning(news->log, warning);
}

bool host_configure(struct host *host, struct config *config, FILE *log)
{
    struct error err;
    if (!config)
        return false;
    AUTO_ARENA struct arena arena = { 0 };
    struct news news = { &arena };
    if (engine_config(host->engine))
        warn_of(host, (struct warner){ print_if_new, &news });
    if (!engine_configure(host->engine, config, &err)) {
        error_print(&err, "unstir net", log);
        return false;
    }
    commands_follow_ports(host);
    news.log = log;
    warn_of(host, (struct warner){ print_if_new, &news });
    return true;
}

static bool open_icmp(struct host *host, struct error *err)
{
    struct icmp6_filter filter;
    ICMP6_FILTER_SETBLOCKALL(&filter);
    ICMP6_FILTER_SETPASS(ICMP6_TOO_BIG, &filter);
    host->icmp = socket(AF_INET6, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, IPPROTO_ICMPV6);
    if (host->icmp < 0 ||
        setsockopt(host->icmp, IPPROTO_ICMPV6, ICMP6_FILTER, &filter, sizeof(filter)))
        return fail(err, NOWHERE, errno, "cannot listen for ICMPv6");
    return host_watch(host, host->icmp, FROM_ICMP, 0, err);
}

static bool open_signals(struct host *host, struct error *err)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    (void)signal(SIGCHLD, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    host->signals = signalfd(-1, &set, SFD_CLOEXEC);
    return host_watch(host, host->signals, FROM_SIGNAL, 0, err);
}

static bool open_host(struct host *host, const struct config *config, struct error *err)
{
    struct engine_secrets secrets;
    if (getentropy(&secrets, sizeof(secrets)))
        return fail(err, NOWHERE, errno, "cannot get random numbers");
    host->poller = epoll_create1(EPOLL_CLOEXEC);
    host->listener = control_listen(err);
    if (host->listener < 0 || !host_watch(host, host->listener, FROM_LISTENER, 0, err) ||
        !open_signals(host, err) || !open_icmp(host, err))
        return false;
    host->link_changes = netlink_watch_links(err);
    if (host->link_changes < 0 || !host_watch(host, host->link_changes, FROM_LINKS, 0, err))
        return false;
    host->netlink = netlink_open(err);
    host->fastpath = host->netlink ? fastpath_load(err) : NULL;
    if (!host->fastpath)
        return false;
    host->shared = fastpath_shared(host->fastpath);
    host->engine = engine_create(host->shared, &secrets, devices_hooks(host));
    return devices_open_underlay(host, config, err);
}

static void close_host(struct host *host)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        if (host->clients[i].fd >= 0)
            commands_hang_up(host, &host->clients[i]);
    devices_close_underlay(host);
    engine_destroy(host->engine);
    fastpath_close(host->fastpath);
    netlink_close(host->netlink);
    if (host->listener >= 0)
        control_remove();
    int *const fds[] = { &host->poller, &host->signals, &host->link_changes, &host->icmp,
                         &host->listener };
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close_fd(fds[i]);
    free(host);
}

static void take_packets(struct host *host, int slot)
{
    const struct tap *tap = &endpoint_at(host, slot)->handoff;
    uint8_t *frame = host->frame + HEADROOM;
    struct offload offload;
    size_t length;
    for (int count = 0; count < PACKETS_A_TURN && (length = tap_read(tap, frame, &offload));
         count++)
        if (slot == UNDERLAY)
            engine_from_underlay(host->engine, frame, length, host_now_ns());
        else
            engine_from_guest(host->engine, slot, frame, length, &offload, host_now_ns());
}

static void take_link_changes(struct host *host)
{
    while (recv(host->link_changes, host->frame, sizeof(host->frame), 0) >= 0 || errno == ENOBUFS)
        continue;
    uint32_t old_mtu = host->shared->underlay_mtu;
    devices_refresh(host);
    if (host->shared->underlay_mtu != old_mtu) {
        (void)fprintf(host->log, "unstir net: the underlay's MTU is now %u\n",
                      host->shared->underlay_mtu);
        config_check_mtu(engine_config(host->engine), host->shared->underlay_mtu,
                         warner_to(host->log));
    }
}

static void take_icmp(struct host *host)
{
    ssize_t length = recv(host->icmp, host->frame, sizeof(host->frame), 0);
    if (length > 0)
        engine_path_too_big(host->engine, host->frame, (size_t)length, host_now_ns());
}

/* Says whether to go on. */
static bool take_signal(struct host *host)
{
    struct signalfd_siginfo signal;
    if (read(host->signals, &signal, sizeof(signal)) != sizeof(signal) ||
        signal.ssi_signo != SIGHUP)
        return false;
    bool ok = host_configure(host, config_read(host->config_path, warner_to(host->log)), host->log);
    (void)fprintf(host->log, "unstir net: %s\n", ok ? "reloaded" : "nothing was changed");
    return true;
}

static bool take_event(struct host *host, enum source source, int index)
{
    switch (source) {
    case FROM_PORT:
        /* An earlier event of this round may have removed it. */
        if (host->ports[index].device[0])
            take_packets(host, index);
        break;
    case FROM_UNDERLAY:
        take_packets(host, UNDERLAY);
        break;
    case FROM_CLIENT:
        commands_serve(host, &host->clients[index]);
        break;
    case FROM_LISTENER:
        commands_accept(host);
        break;
    case FROM_LINKS:
        take_link_changes(host);
        break;
    case FROM_ICMP:
        take_icmp(host);
        break;
    case FROM_SIGNAL:
        return take_signal(host);
    }
    return true;
}

static void serve(struct host *host)
{
    for (uint64_t next_tick_ns = 0;;) {
        struct epoll_event events[64];
        int count = epoll_wait(host->poller, events, COUNT_OF(events), TICK_MS);
        for (int i = 0; i < count; i++)
            if (!take_event(host, (enum source)(events[i].data.u64 >> 32),
                            (int)(uint32_t)events[i].data.u64))
                return;
        uint64_t now_ns = host_now_ns();
        if (now_ns >= next_tick_ns || !count) {
            engine_expire(host->engine, now_ns);
            devices_refresh_next_hops(host, now_ns);
            next_tick_ns = now_ns + TICK_MS * NS_PER_MS;
        }
    }
}

static void tell_systemd(void)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (!path || strlen(path) >= sizeof(address.sun_path))
        return;
    memcpy(address.sun_path, path, strlen(path));
    if (*path == '@')
        address.sun_path[0] = 0;
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(fd, "READY=1", strlen("READY=1"), 0, (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

bool host_run(const char *config_path, FILE *log)
{
    struct config *config = config_read(config_path, warner_to(log));
    if (!config)
        return false;
    allow_many_descriptors();
    struct host *host = must_calloc(1, sizeof(*host));
    host->config_path = config_path;
    host->log = log;
    host->signals = host->link_changes = host->icmp = host->underlay.handoff.fd = -1;
    host->poller = host->listener = -1;
    for (size_t i = 0; i < MOST_CLIENTS; i++)
        host->clients[i].fd = -1;

    struct error err;
    bool ok = open_host(host, config, &err);
    if (!ok) {
        error_print(&err, "unstir net", log);
        config_free(config);
    }
    ok = ok && host_configure(host, config, log);
    if (ok) {
        (void)fprintf(log, "unstir net: ready, as process %d, with %zu port%s\n", getpid(),
                      config->ports.count, config->ports.count == 1 ? "" : "s");
        tell_systemd();
        serve(host);
    }
    close_host(host);
    return ok;
}

bool host_check(const char *config_path, FILE *log)
{
    struct config *config = config_read(config_path, warner_to(log));
    if (!config)
        return false;
    struct error err;
    struct netlink *netlink = netlink_open(&err);
    struct link link;
    uint32_t mtu = config->underlay_mtu;
    if (netlink && link_get(netlink, config->underlay, &link, &err))
        mtu = MIN(MAX(link.mtu, IPV6_LEAST_MTU), mtu ? mtu : UINT32_MAX);
    if (mtu)
        config_check_mtu(config, mtu, warner_to(log));
    else
        warn_at(warner_to(log), section_find(&config->host, "underlay")->where,
                "note: there is no such device here, so set underlay-mtu to have the MTUs checked");
    config_check_rules(config, warner_to(log));
    netlink_close(netlink);
    config_free(config);
    return true;
}
