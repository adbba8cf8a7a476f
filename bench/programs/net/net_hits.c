/*
 * net_hits user|kernel RULES FLOWS ACTIVE HITS: fills a port with flows, then sends packets of some
 * of them in a scattered order, and prints what each UFT hit took in the quickest batch.
 */
#include <math.h>
#include <string.h>

#include "../../../tests/unit/net/rig.h"
#include "net/engine/bytes.h"
#include "net/host/host.h"

#define BATCHES 20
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

/* Spread over the whole table. An even stride would crowd them into a few sets of the cache. */
static uint32_t active_flow(uint32_t hit, uint32_t flows, uint32_t active)
{
    return (uint32_t)((uint64_t)(hit % active) * SCATTER % flows);
}

struct load {
    struct rig *rig;
    struct frame frame;
    uint32_t flows, active, next_hit;
};

static void aim_next(struct load *load)
{
    aim(&load->frame, active_flow(load->next_hit++, load->flows, load->active));
}

static double user_hits(struct load *load, uint32_t hits)
{
    uint64_t start_ns = monotonic_ns();
    for (uint32_t hit = 0; hit < hits; hit++) {
        aim_next(load);
        rig_feed(load->rig, 0, &load->frame, NULL);
    }
    return (double)(monotonic_ns() - start_ns) / hits;
}

/* The kernel times each run. */
static double program_ns(struct load *load, enum program program, uint32_t runs)
{
    static struct frame copy;
    double total_ns = 0;
    uint32_t timed = 0;
    for (uint32_t run = 0, run_ns = 0; run < runs; run++) {
        aim_next(load);
        memcpy(&copy, &load->frame, offsetof(struct frame, bytes) + load->frame.length);
        rig_run_program(load->rig, program, &copy, &run_ns);
        if (run_ns < 10000) { /* or it was interrupted */
            total_ns += run_ns;
            timed++;
        }
    }
    return total_ns / timed;
}

/* What is reported for a program that does nothing is taken off. */
static double kernel_hits(struct load *load, uint32_t hits)
{
    return program_ns(load, PROGRAM_PORT, hits) - program_ns(load, PROGRAM_CAPTURED, 1000);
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
    static struct load load;
    load = (struct load){ rig, .flows = flows, .active = active };
    frame_build(&load.frame, &(struct spec){ ip("192.0.2.11"), ip("192.0.2.12"), PROTOCOL_UDP,
                                             .size = 18, .lacks_checksum = true });
    for (uint32_t flow = 0; flow < flows; flow++) {
        aim(&load.frame, flow);
        rig->now_ns = host_now_ns();
        rig_feed(rig, 0, &load.frame, NULL);
    }
    double each_ns = INFINITY;
    for (int batch = 0; batch < BATCHES; batch++) {
        double batch_ns = (fastpath ? kernel_hits : user_hits)(&load, hits / BATCHES);
        each_ns = MIN(each_ns, batch_ns);
    }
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
