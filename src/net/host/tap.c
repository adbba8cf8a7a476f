#include "net/host/tap.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if.h>
#include <linux/if_tun.h>
#include <linux/virtio_net.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#define QUEUE_LENGTH 2048

static bool open_device(struct tap *tap, const char *name, struct error *err)
{
    struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };
    (void)snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    tap->fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC | O_NONBLOCK);
    if (tap->fd < 0)
        return fail(err, NOWHERE, errno, "cannot open /dev/net/tun%s",
                    errno == ENOENT ? " (try modprobe tun)" : "");
    if (ioctl(tap->fd, TUNSETIFF, &request)) {
        error_set(err, NOWHERE, errno, "cannot make the TAP device %s", name);
        close_fd(&tap->fd);
        return false;
    }
    memcpy(tap->name, request.ifr_name, sizeof(tap->name));
    return true;
}

void device_silence(const char *name)
{
    char path[128];
    (void)snprintf(path, sizeof(path), "/proc/sys/net/ipv6/conf/%s/disable_ipv6", name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    /* Where this is read-only, the host sends a few solicitations, whose answers never reach it. */
    (void)!write(fd, "1", 1);
}

bool tap_open(struct tap *tap, struct netlink *netlink, const struct fastpath *fastpath,
              enum program program, bool takes_offloads, struct error *err)
{
    if (!open_device(tap, "unstir%d", err))
        return false;
    device_silence(tap->name);
    struct link link;
    bool ok =
        (!takes_offloads ||
         !ioctl(tap->fd, TUNSETOFFLOAD, TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN) ||
         fail(err, NOWHERE, errno, "cannot turn on the offloads of %s", tap->name)) &&
        link_get(netlink, tap->name, &link, err) &&
        link_set_queue(netlink, link.ifindex, QUEUE_LENGTH, err) &&
        fastpath_attach(fastpath, program, link.ifindex, err) &&
        link_set_up(netlink, link.ifindex, err);
    if (ok)
        tap->ifindex = link.ifindex;
    else
        close_fd(&tap->fd);
    return ok;
}

bool tap_create(const char *name, struct error *err)
{
    struct tap tap;
    if (!open_device(&tap, name, err))
        return false;
    AUTO_CLOSE int fd = tap.fd;
    return !ioctl(fd, TUNSETPERSIST, 1) || fail(err, NOWHERE, errno, "cannot keep %s", name);
}

size_t tap_read(const struct tap *tap, uint8_t *frame, struct offload *offload)
{
    struct virtio_net_hdr header;
    const struct iovec parts[] = { { &header, sizeof(header) }, { frame, LARGEST_FRAME } };
    ssize_t size = readv(tap->fd, parts, COUNT_OF(parts));
    if (size <= (ssize_t)sizeof(header))
        return 0;
    *offload = (struct offload){ .segment_size = header.gso_type ? header.gso_size : 0,
                                 .needs_checksum = header.flags & VIRTIO_NET_HDR_F_NEEDS_CSUM,
                                 .checksum_start = header.csum_start,
                                 .checksum_offset = header.csum_offset };
    return MIN((size_t)size - sizeof(header), LARGEST_FRAME);
}

bool tap_write(const struct tap *tap, const uint8_t *frame, size_t length)
{
    struct virtio_net_hdr header = { 0 };
    const struct iovec parts[] = { { &header, sizeof(header) }, { (void *)frame, length } };
    return writev(tap->fd, parts, COUNT_OF(parts)) >= 0;
}
