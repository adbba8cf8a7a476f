/* An engine with no devices, for tests, fuzzing and benchmarks. It keeps what the engine sends. */
#pragma once

#include "frames.h"
#include "net/engine/port.h"
#include "net/fastpath/fastpath.h"

#define MOST_SENT 64
#define VNI 100
#define RUN_REFUSED 1000 /* no verdict of tc */

#define GUEST "192.0.2.11"
#define GUEST6 "2001:db8::11"
#define PEER "192.0.2.12"
#define PEER6 "2001:db8::12"
#define OUTSIDER "203.0.113.9"
#define OUTSIDER6 "2001:db8:ffff::9"

/* Port "a", in slot 0. A test's own lines go on from its section. */
#define BASE_CONFIG                                                     \
    "version = 1\n[host]\nunderlay = wire\naddress = fd00::a\n"         \
    "[network lab]\nvni = 100\n"                                        \
    "map = 192.0.2.12 host fd00::b mac 02:00:00:00:00:12\n"             \
    "map = 2001:db8::12 host fd00::b mac 02:00:00:00:00:12\n"           \
    "map = 10.7.0.0/16 host fd00::c mac 02:00:00:00:00:77 vni 700\n"    \
    "boundary = 0.0.0.0/0 host fd00::99 mac 02:00:00:00:00:99 vni 99\n" \
    "boundary = ::/0 host fd00::99 mac 02:00:00:00:00:99 vni 99\n"      \
    "[port a]\nnetwork = lab\nveth = a\nmac = 02:00:00:00:00:11\n"      \
    "ipv4 = 192.0.2.11/24\nipv6 = 2001:db8::11/64\n"                    \
    "route = 0.0.0.0/0 internet\nroute = ::/0 internet\n"

/* A neighbour on the same host, in slot 1. */
#define SECOND_PORT                                                \
    "[port c]\nnetwork = lab\nveth = c\nmac = 02:00:00:00:00:13\n" \
    "ipv4 = 192.0.2.13/24\nipv6 = 2001:db8::13/64\n"
#define SECOND_MAC "\x02\x00\x00\x00\x00\x13"

struct sent {
    int slot;
    struct frame frame;
};

struct rig {
    struct engine *engine;
    struct shared_host *shared;
    struct fastpath *fastpath;
    void *tables[MOST_PORTS];
    uint64_t now_ns;
    bool forgets; /* only counts what is sent */
    size_t sent_count;
    struct sent sent[MOST_SENT];
    uint8_t buffer[HEADROOM + LARGEST_FRAME];
};

/* These abort on a mistake. With `fastpath`, the tables are the tc program's. */
struct rig *rig_open(const char *config, uint32_t underlay_mtu, struct fastpath *fastpath);
void rig_configure(struct rig *rig, const char *config);
void rig_close(struct rig *rig);

/* Gives the engine a frame from that port or from UNDERLAY, and says how many it sent. */
size_t rig_feed(struct rig *rig, int slot, const struct frame *frame,
                const struct offload *offload);

/* The same for a packet from port a's guest, or to it. */
size_t rig_out(struct rig *rig, struct spec spec);
size_t rig_in(struct rig *rig, struct spec spec);

/* The guest's frame within what was sent. */
const uint8_t *sent_frame(const struct sent *sent, size_t *length);
struct unstir_flow sent_flow(const struct sent *sent);

uint64_t rig_drops(const struct rig *rig, enum unstir_reason reason);

/* Runs the tc program on a frame, which becomes what it made. Gives its verdict, and its time. */
uint32_t rig_run_program(const struct rig *rig, enum program program, struct frame *frame,
                         uint32_t *elapsed_ns);
/* Over every port and both directions. */
uint64_t rig_kernel_count(const struct rig *rig, enum kernel_counter counter);
