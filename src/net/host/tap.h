/* TAP devices: those of virtual machines, and the engine's own, which last while they are open. */
#pragma once

#include "net/engine/packet.h"
#include "net/fastpath/fastpath.h"
#include "net/host/links.h"

struct tap {
    int fd; /* -1 if it is closed */
    uint32_t ifindex;
    char name[DEVICE_NAME_SIZE];
};

/* One of the engine's, with that program on it. It may then take large sends whole. */
bool tap_open(struct tap *tap, struct netlink *netlink, const struct fastpath *fastpath,
              enum program program, bool takes_offloads, struct error *err);

/* Gives the length of the next frame, at most LARGEST_FRAME; or 0 if none is waiting. */
size_t tap_read(const struct tap *tap, uint8_t *frame, struct offload *offload);
bool tap_write(const struct tap *tap, const uint8_t *frame, size_t length);

/* One that outlives us, for a virtual machine to open. */
bool tap_create(const char *name, struct error *err);

/* Keeps the host's own IPv6 from talking on a device. */
void device_silence(const char *name);
