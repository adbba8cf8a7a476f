/*
 * net_hits user|kernel RULES FLOWS ACTIVE HITS: fills a port with flows, then sends packets of some
 * of them in a scattered order, and prints what each UFT hit took.
 */
#include <string.h>

#include "../../../tests/unit/net/rig.h"
#include "net/engine/bytes.h"
#include "net/host/host.h"

#define PORTS_PER_ADDRESS 50000
#define SCATTER 7919 /* a prime, so that its multiples visit every flow */

static const char *configuration(struct arena *arena, unsigned rules)
{
    char *text = arena_alloc(arena, sizeof(BASE_CONFIG) + 100 * ((size_t)rules + 1));
    char *end = stpcpy(text, BASE_CONFIG "max-flows = 524288\n");
    for (unsigned i = 0; i < rules; i++)
        end += sprintf(end, "rule = out %u deny proto tcp dst-port %u\n", i, i + 1);
    return text;
}

static void aim(struct frame *frame, uint32_t flow)
{
    put16(put16(frame->bytes + ETHERNET_SIZE + IPV4_SIZE, 1024 + flow % PORTS_PER_ADDRESS),
          1024 + flow / PORTS_PER_ADDRESS);
}

static uint32_t active_flow(uint32_t hit, uint32_t flows, uint32_t active)
{
    return (uint32_t)((uint64_t)hit * SCATTER % active) * (flows / active);
}

static double user_hits(struct rig *rig, struct frame *frame, uint32_t flows, uint32_t active,
                        uint32_t hits)
{
    uint64_t start_ns = monotonic_ns();
    for (uint32_t hit = 0; hit < hits; hit++) {
        aim(frame, active_flow(hit, flows, active));
        rig_feed(rig, 0, frame, NULL);
    }
    return (double)(monotonic_ns() - start_ns) / hits;
}

/* The kernel times each run. What it reports for a program that does nothing is taken off. */
static double kernel_hits(struct rig *rig, const struct frame *frame, uint32_t flows,
                          uint32_t active, uint32_t hits)
{
    static struct frame copy;
    double total_ns = 0;
    uint32_t timed = 0;
    for (uint32_t hit = 0; hit < hits; hit++) {
        uint32_t empty_ns = 0, hit_ns = 0;
        copy.length = frame->length;
        memcpy(copy.bytes, frame->bytes, frame->length);
        aim(&copy, active_flow(hit, flows, active));
        rig_run_program(rig, PROGRAM_CAPTURED, &copy, &empty_ns);
        rig_run_program(rig, PROGRAM_PORT, &copy, &hit_ns);
        if (MAX(empty_ns, hit_ns) < 10000) { /* or it was interrupted */
            total_ns += (double)hit_ns - empty_ns;
            timed++;
        }
    }
    return total_ns / timed;
}

int main(int argc, char **argv)
{
    uint32_t numbers[4];
    if (argc != 6)
        return 2;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = (uint32_t)strtoul(argv[2 + i], NULL, 10);
    uint32_t rules = numbers[0], flows = numbers[1], active = numbers[2], hits = numbers[3];
    struct error err;
    struct fastpath *fastpath = NULL;
    if (!strcmp(argv[1], "kernel") && !(fastpath = fastpath_load(&err))) {
        error_print(&err, "net_hits", stderr);
        return 1;
    }
    AUTO_ARENA struct arena arena = { 0 };
    struct rig *rig = rig_open(configuration(&arena, rules), 9000, fastpath);
    rig->forgets = true;
    static struct frame frame;
    frame_build(&frame, &(struct spec){ ip("192.0.2.11"), ip("192.0.2.12"), PROTOCOL_UDP,
                                        .size = 18, .lacks_checksum = true });
    for (uint32_t flow = 0; flow < flows; flow++) {
        aim(&frame, flow);
        rig->now_ns = host_now_ns();
        rig_feed(rig, 0, &frame, NULL);
    }
    double each_ns = fastpath ? kernel_hits(rig, &frame, flows, active, hits)
                              : user_hits(rig, &frame, flows, active, hits);
    const struct port *port = rig->engine->ports[0];
    uint64_t counted =
        port->counters[UNSTIR_OUT].counts[COUNT_HITS] + rig_kernel_count(rig, KERNEL_HITS);
    if (counted != hits || port->flows.count != flows) {
        (void)fprintf(stderr, "net_hits: %ju hits in %u flows\n", (uintmax_t)counted,
                      port->flows.count);
        return 1;
    }
    printf("workload: %u %.2f\n", hits, each_ns);
    return 0;
}
