#include "net/host/links.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/if.h>
#include <linux/if_arp.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <stdalign.h>
#include <string.h>

#define BUFFER_SIZE 32768
#define MOST_ATTRIBUTES 128

struct netlink {
    struct mnl_socket *socket;
    uint32_t sequence;
    alignas(struct nlmsghdr) char request[1024], answer[BUFFER_SIZE];
};

struct attributes {
    const struct nlattr *of[MOST_ATTRIBUTES];
};

struct netlink *netlink_open(struct error *err)
{
    struct netlink *netlink = must_calloc(1, sizeof(*netlink));
    netlink->socket = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (netlink->socket && !mnl_socket_bind(netlink->socket, 0, MNL_SOCKET_AUTOPID))
        return netlink;
    error_set(err, NOWHERE, errno, "cannot open a netlink socket");
    netlink_close(netlink);
    return NULL;
}

void netlink_close(struct netlink *netlink)
{
    if (netlink && netlink->socket)
        mnl_socket_close(netlink->socket);
    free(netlink);
}

int netlink_watch_links(struct error *err)
{
    const struct sockaddr_nl links = { .nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK };
    int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&links, sizeof(links))) {
        error_set(err, NOWHERE, errno, "cannot watch the network devices");
        close_fd(&fd);
    }
    return fd;
}

static struct nlmsghdr *begin(struct netlink *netlink, uint16_t type, uint16_t flags,
                              const void *header, size_t size)
{
    struct nlmsghdr *request = mnl_nlmsg_put_header(netlink->request);
    request->nlmsg_type = type;
    request->nlmsg_flags = NLM_F_REQUEST | flags;
    request->nlmsg_seq = ++netlink->sequence;
    memcpy(mnl_nlmsg_put_extra_header(request, size), header, size);
    return request;
}

/* Gives the one message that answers the request, or NULL with errno. */
static const struct nlmsghdr *ask(struct netlink *netlink, const struct nlmsghdr *request)
{
    const struct nlmsghdr *answer = (const struct nlmsghdr *)netlink->answer;
    if (mnl_socket_sendto(netlink->socket, request, request->nlmsg_len) < 0)
        return NULL;
    do {
        if (mnl_socket_recvfrom(netlink->socket, netlink->answer, BUFFER_SIZE) < 0)
            return NULL;
    } while (answer->nlmsg_seq != request->nlmsg_seq);
    if (answer->nlmsg_type != NLMSG_ERROR)
        return answer;
    errno = -((const struct nlmsgerr *)mnl_nlmsg_get_payload(answer))->error;
    return errno ? NULL : answer;
}

static int keep_attribute(const struct nlattr *attribute, void *context)
{
    struct attributes *attributes = context;
    if (mnl_attr_get_type(attribute) < MOST_ATTRIBUTES)
        attributes->of[mnl_attr_get_type(attribute)] = attribute;
    return MNL_CB_OK;
}

static struct attributes attributes_of(const struct nlmsghdr *message, unsigned header_size)
{
    struct attributes attributes = { 0 };
    mnl_attr_parse(message, header_size, keep_attribute, &attributes);
    return attributes;
}

/* Leaves `value` alone if the attribute is absent or too short. */
static bool copy_value(const struct nlattr *attribute, void *value, size_t size)
{
    bool is_there = attribute && mnl_attr_get_payload_len(attribute) >= size;
    if (is_there)
        memcpy(value, mnl_attr_get_payload(attribute), size);
    return is_there;
}

bool link_get(struct netlink *netlink, const char *name, struct link *link, struct error *err)
{
    const struct ifinfomsg any = { 0 };
    struct nlmsghdr *request = begin(netlink, RTM_GETLINK, 0, &any, sizeof(any));
    mnl_attr_put_strz(request, IFLA_IFNAME, name);
    const struct nlmsghdr *answer = ask(netlink, request);
    if (!answer)
        return fail(err, NOWHERE, errno, "cannot find the device %s", name);
    const struct ifinfomsg *info = mnl_nlmsg_get_payload(answer);
    struct attributes attributes = attributes_of(answer, sizeof(*info)), details = { 0 };
    uint64_t statistics[offsetof(struct rtnl_link_stats64, tx_dropped) / 8 + 1] = { 0 };
    copy_value(attributes.of[IFLA_STATS64], statistics, sizeof(statistics));
    *link = (struct link){ .ifindex = (uint32_t)info->ifi_index,
                           .is_ethernet = info->ifi_type == ARPHRD_ETHER,
                           .is_up = info->ifi_flags & IFF_UP,
                           .is_running = info->ifi_flags & IFF_RUNNING,
                           .has_remote_peer = attributes.of[IFLA_LINK_NETNSID],
                           .has_master = attributes.of[IFLA_MASTER],
                           .tx_dropped = statistics[COUNT_OF(statistics) - 1] };
    copy_value(attributes.of[IFLA_MTU], &link->mtu, sizeof(link->mtu));
    copy_value(attributes.of[IFLA_ADDRESS], &link->mac, sizeof(link->mac));
    if (attributes.of[IFLA_LINKINFO])
        mnl_attr_parse_nested(attributes.of[IFLA_LINKINFO], keep_attribute, &details);
    if (details.of[IFLA_INFO_KIND])
        (void)snprintf(link->kind, sizeof(link->kind), "%s",
                       mnl_attr_get_str(details.of[IFLA_INFO_KIND]));
    return true;
}

bool link_set_up(struct netlink *netlink, uint32_t ifindex, struct error *err)
{
    const struct ifinfomsg up = { .ifi_index = (int)ifindex,
                                  .ifi_flags = IFF_UP,
                                  .ifi_change = IFF_UP };
    return ask(netlink, begin(netlink, RTM_NEWLINK, NLM_F_ACK, &up, sizeof(up))) ||
           fail(err, NOWHERE, errno, "cannot bring a device up");
}

bool link_set_mtu(struct netlink *netlink, uint32_t ifindex, uint32_t mtu, struct error *err)
{
    const struct ifinfomsg device = { .ifi_index = (int)ifindex };
    struct nlmsghdr *request = begin(netlink, RTM_NEWLINK, NLM_F_ACK, &device, sizeof(device));
    mnl_attr_put_u32(request, IFLA_MTU, mtu);
    return ask(netlink, request) ||
           fail(err, NOWHERE, errno, "cannot set a device's MTU to %u", mtu);
}

bool link_set_queue(struct netlink *netlink, uint32_t ifindex, uint32_t length, struct error *err)
{
    const struct ifinfomsg device = { .ifi_index = (int)ifindex };
    struct nlmsghdr *request = begin(netlink, RTM_NEWLINK, NLM_F_ACK, &device, sizeof(device));
    mnl_attr_put_u32(request, IFLA_TXQLEN, length);
    if (!ask(netlink, request))
        return fail(err, NOWHERE, errno, "cannot set the length of a device's queue");
    const struct tcmsg root = { .tcm_ifindex = (int)ifindex, .tcm_parent = TC_H_ROOT };
    request =
        begin(netlink, RTM_NEWQDISC, NLM_F_ACK | NLM_F_CREATE | NLM_F_REPLACE, &root, sizeof(root));
    mnl_attr_put_strz(request, TCA_KIND, "noqueue");
    return ask(netlink, request) || fail(err, NOWHERE, errno, "cannot remove a device's qdisc");
}

bool link_add_tunnel(struct netlink *netlink, const char *name, const char *kind, struct error *err)
{
    const struct ifinfomsg any = { 0 };
    struct nlmsghdr *request =
        begin(netlink, RTM_NEWLINK, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL, &any, sizeof(any));
    mnl_attr_put_strz(request, IFLA_IFNAME, name);
    struct nlattr *info = mnl_attr_nest_start(request, IFLA_LINKINFO);
    mnl_attr_put_strz(request, IFLA_INFO_KIND, kind);
    struct nlattr *data = mnl_attr_nest_start(request, IFLA_INFO_DATA);
    if (!strcmp(kind, "geneve")) {
        mnl_attr_put(request, IFLA_GENEVE_COLLECT_METADATA, 0, "");
        mnl_attr_put_u8(request, IFLA_GENEVE_UDP_ZERO_CSUM6_RX, 1);
    } else {
        mnl_attr_put_u8(request, IFLA_VXLAN_COLLECT_METADATA, 1);
        mnl_attr_put_u8(request, IFLA_VXLAN_LEARNING, 0);
        mnl_attr_put_u8(request, IFLA_VXLAN_UDP_ZERO_CSUM6_RX, 1);
        mnl_attr_put_u16(request, IFLA_VXLAN_PORT, htons(GENEVE_PORT));
    }
    mnl_attr_nest_end(request, data);
    mnl_attr_nest_end(request, info);
    return ask(netlink, request) || fail(err, NOWHERE, errno, "cannot make a %s device", kind);
}

void link_delete(struct netlink *netlink, uint32_t ifindex)
{
    const struct ifinfomsg device = { .ifi_index = (int)ifindex };
    ask(netlink, begin(netlink, RTM_DELLINK, NLM_F_ACK, &device, sizeof(device)));
}

static const struct nlmsghdr *ask_neighbour(struct netlink *netlink, uint16_t type, uint16_t flags,
                                            struct ndmsg neighbour, const union address *address)
{
    struct nlmsghdr *request = begin(netlink, type, flags, &neighbour, sizeof(neighbour));
    mnl_attr_put(request, NDA_DST, sizeof(*address), address);
    return ask(netlink, request);
}

bool link_next_hop(struct netlink *netlink, uint32_t ifindex, const union address *host,
                   struct mac *mac)
{
    const struct rtmsg route = { .rtm_family = AF_INET6, .rtm_dst_len = 128 };
    struct nlmsghdr *request = begin(netlink, RTM_GETROUTE, 0, &route, sizeof(route));
    mnl_attr_put(request, RTA_DST, sizeof(*host), host);
    mnl_attr_put_u32(request, RTA_OIF, ifindex);
    const struct nlmsghdr *answer = ask(netlink, request);
    if (!answer)
        return false;
    union address next = *host;
    copy_value(attributes_of(answer, sizeof(route)).of[RTA_GATEWAY], &next, sizeof(next));

    struct ndmsg neighbour = { .ndm_family = AF_INET6, .ndm_ifindex = (int)ifindex };
    answer = ask_neighbour(netlink, RTM_GETNEIGH, 0, neighbour, &next);
    if (!answer ||
        !copy_value(attributes_of(answer, sizeof(neighbour)).of[NDA_LLADDR], mac, sizeof(*mac)))
        return false;
    /* Our packets bypass the neighbour table, which checks only entries that it sees in use. */
    if (((const struct ndmsg *)mnl_nlmsg_get_payload(answer))->ndm_state & NUD_STALE) {
        neighbour.ndm_flags = NTF_USE;
        ask_neighbour(netlink, RTM_NEWNEIGH, NLM_F_ACK, neighbour, &next);
    }
    return true;
}
