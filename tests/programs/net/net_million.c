/*
 * Sends a million packets of every fate through the user-space engine. Prints how many allocations
 * were made before that and during it, and then the engine's counts. A tracer can tell where the
 * packets begin and end from carry_packets().
 */
#include <string.h>

#include "../../unit/net/rig.h"
#include "net/engine/bytes.h"

#define PACKETS 1000000

static uint64_t allocations;

/* These take the place of libc's, also for its own calls. */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    allocations++;
    return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    allocations++;
    return __libc_realloc(ptr, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}

struct sample {
    int slot;
    bool is_new_each_time;
    struct frame frame;
};

static struct sample samples[16];
static size_t sample_count;

static struct sample *add(int slot, struct spec spec)
{
    struct sample *sample = &samples[sample_count++];
    sample->slot = slot;
    frame_build(&sample->frame, &spec);
    if (slot == UNDERLAY)
        frame_tunnel(&sample->frame, VNI, GUEST_MAC);
    return sample;
}

static void make_samples(void)
{
    static const uint8_t discover[244] = { 1, 1, 6, [236] = 99, 130, 83, 99, 53, 1, 1, 255 };
    struct spec dhcp = udp("0.0.0.0", 68, "255.255.255.255", 67);
    dhcp.data = discover;
    dhcp.size = sizeof(discover);
    add(0, udp(GUEST, 1, PEER, 2));
    add(UNDERLAY, udp(PEER, 2, GUEST, 1));
    add(0, tcp(GUEST, 1, OUTSIDER, 2, TCP_ACK));
    add(0, sized(tcp(GUEST6, 1, PEER6, 2, TCP_ACK), 1500));
    add(0, udp(GUEST, 1, "192.0.2.13", 2));
    /* The rest are rarer, since each fires a dozen probes. */
    add(0, sized(udp(GUEST, 1, PEER, 2), 1500));
    add(0, tcp(GUEST, 1, OUTSIDER, 3, TCP_SYN))->is_new_each_time = true;
    add(UNDERLAY, udp(PEER, 9, GUEST, 9));
    add(0, udp(PEER, 1, PEER, 2));
    add(0, udp(GUEST, 1, "192.0.2.200", 2));
    add(0, udp(GUEST, 1, PEER, 2))->frame.length = 40;
    add(UNDERLAY, udp(PEER, 2, GUEST, 1))->frame.bytes[OVERHEAD]++;
    add(0, icmp(GUEST6, "2001:db8::1", ICMP6_ECHO_QUESTION, 1));
    add(0, dhcp);
}

__attribute__((noinline, used)) static void carry_packets(struct rig *rig)
{
    enum {
        COMMON = 5,
        RARITY = 50
    };
    for (uint32_t i = 0; i < PACKETS; i++) {
        struct sample *sample =
            &samples[i % RARITY ? i % COMMON : COMMON + i / RARITY % (sample_count - COMMON)];
        if (sample->is_new_each_time)
            put16(sample->frame.bytes + ETHERNET_SIZE + IPV4_SIZE, i / RARITY);
        rig->now_ns += NS_PER_MS / 10;
        rig_feed(rig, sample->slot, &sample->frame, NULL);
        if (i % 2500 == 0)
            engine_expire(rig->engine, rig->now_ns);
    }
}

int main(void)
{
    struct rig *rig =
        rig_open(BASE_CONFIG "max-flows = 150\nsnat = 198.51.100.1 ports 1000-9999\n" SECOND_PORT
                             "rule = in 1 allow\n",
                 1500, NULL);
    rig->forgets = true;
    make_samples();
    uint64_t before = allocations;
    carry_packets(rig);
    uint64_t during = allocations - before;
    printf("before %ju\nduring %ju\n", (uintmax_t)before, (uintmax_t)during);
    const struct port *port = rig->engine->ports[0];
    const uint64_t *counts = port->counters[UNSTIR_OUT].counts;
    printf("hits %ju\ncut %ju\nhairpins %ju\nforgotten %ju\n", (uintmax_t)counts[COUNT_HITS],
           (uintmax_t)counts[COUNT_CUT], (uintmax_t)counts[COUNT_HAIRPINS],
           (uintmax_t)(port->flows.expired + port->flows.evicted));
    for (enum unstir_reason reason = 0; reason < REASONS; reason++)
        if (rig_drops(rig, reason))
            printf("%s %ju\n", reason_names[reason], (uintmax_t)rig_drops(rig, reason));
    return 0;
}
