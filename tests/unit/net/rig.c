#include "rig.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <string.h>

#include "net/host/host.h"

#define LOOPBACK_IFINDEX 1 /* where a test run of a tc program finds its packet */

static void must(bool ok, const struct error *err)
{
    if (!ok) {
        error_print(err, "rig", stderr);
        abort();
    }
}

static void *open_port(void *context, int slot, const struct port_config *port, size_t size,
                       struct error *err)
{
    struct rig *rig = context;
    if (!strcmp(port->device, "missing")) {
        error_set(err, NOWHERE, 0, "cannot find the device");
        return NULL;
    }
    return rig->tables[slot] = rig->fastpath ? fastpath_open_table(rig->fastpath, slot, size, err)
                                             : must_calloc(1, size);
}

static void close_port(void *context, int slot, bool was_used)
{
    struct rig *rig = context;
    (void)was_used;
    if (rig->fastpath)
        fastpath_close_table(rig->fastpath, slot);
    else
        free(rig->tables[slot]);
    rig->tables[slot] = NULL;
}

static bool keep_frame(void *context, int slot, const uint8_t *frame, size_t length)
{
    struct rig *rig = context;
    if (!rig->forgets && rig->sent_count < MOST_SENT) {
        struct sent *sent = &rig->sent[rig->sent_count];
        assert(length <= LARGEST_FRAME);
        sent->slot = slot;
        sent->frame.length = length;
        memcpy(sent->frame.bytes, frame, length);
    }
    rig->sent_count++;
    return true;
}

void rig_configure(struct rig *rig, const char *config)
{
    struct config *parsed = config_parse("test", config, strlen(config), warner_to(stderr));
    struct error err;
    assert(parsed);
    must(engine_configure(rig->engine, parsed, &err), &err);
}

struct rig *rig_open(const char *config, uint32_t underlay_mtu, struct fastpath *fastpath)
{
    struct engine_secrets secrets;
    for (uint32_t i = 0; i < COUNT_OF(secrets.table.words); i++) {
        secrets.table.words[i] = (uint32_t)hash_bytes(&i, sizeof(i));
        secrets.entropy.words[i] = (uint32_t)(hash_bytes(&i, sizeof(i)) >> 32);
    }
    struct rig *rig = must_calloc(1, sizeof(*rig));
    rig->fastpath = fastpath;
    rig->shared = fastpath ? fastpath_shared(fastpath) : must_calloc(1, sizeof(*rig->shared));
    rig->shared->underlay_mtu = underlay_mtu;
    rig->now_ns = fastpath ? host_now_ns() : SECONDS(1000);
    rig->engine =
        engine_create(rig->shared, &secrets,
                      (struct engine_hooks){ rig, open_port, close_port, NULL, keep_frame });
    rig_configure(rig, config);
    if (fastpath)
        fastpath_bind(fastpath, LOOPBACK_IFINDEX, 0);
    return rig;
}

void rig_close(struct rig *rig)
{
    engine_destroy(rig->engine);
    if (!rig->fastpath)
        free(rig->shared);
    free(rig);
}

size_t rig_feed(struct rig *rig, int slot, const struct frame *frame, const struct offload *offload)
{
    static const struct offload none;
    /* At the very end, so that a sanitizer sees a read past it. */
    uint8_t *copy = rig->buffer + sizeof(rig->buffer) - frame->length;
    memcpy(copy, frame->bytes, frame->length);
    rig->sent_count = 0;
    if (slot == UNDERLAY)
        engine_from_underlay(rig->engine, copy, frame->length, rig->now_ns);
    else
        engine_from_guest(rig->engine, slot, copy, frame->length, offload ? offload : &none,
                          rig->now_ns);
    return rig->sent_count;
}

size_t rig_out(struct rig *rig, struct spec spec)
{
    struct frame frame;
    frame_build(&frame, &spec);
    return rig_feed(rig, 0, &frame, NULL);
}

size_t rig_in(struct rig *rig, struct spec spec)
{
    struct frame frame;
    frame_build(&frame, &spec);
    frame_tunnel(&frame, VNI, GUEST_MAC);
    return rig_feed(rig, UNDERLAY, &frame, NULL);
}

const uint8_t *sent_frame(const struct sent *sent, size_t *length)
{
    size_t skipped = sent->slot == UNDERLAY ? OVERHEAD : 0;
    *length = sent->frame.length - skipped;
    return sent->frame.bytes + skipped;
}

struct unstir_flow sent_flow(const struct sent *sent)
{
    size_t length;
    uint8_t *frame = (uint8_t *)sent_frame(sent, &length);
    struct packet packet;
    enum unstir_reason reason = packet_parse(&packet, frame, length, &(struct offload){ 0 });
    assert(!reason);
    return packet.datagram.key.flow;
}

uint64_t rig_drops(const struct rig *rig, enum unstir_reason reason)
{
    uint64_t count = rig->engine->strays.drops[reason];
    for (int slot = 0; slot < MOST_PORTS; slot++)
        for (unsigned direction = 0; rig->engine->ports[slot] && direction < DIRECTIONS;
             direction++)
            count += rig->engine->ports[slot]->counters[direction].drops[reason];
    return count;
}

uint32_t rig_run_program(const struct rig *rig, enum program program, struct frame *frame,
                         uint32_t *elapsed_ns)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = frame->bytes,
                .data_size_in = (uint32_t)frame->length, .data_out = frame->bytes,
                .data_size_out = sizeof(frame->bytes));
    /* The kernel refuses a frame that is too short for the IP header which it promises. */
    if (bpf_prog_test_run_opts(fastpath_program(rig->fastpath, program), &run))
        return RUN_REFUSED;
    frame->length = run.data_size_out;
    *elapsed_ns = run.duration;
    return run.retval;
}

uint64_t rig_kernel_count(const struct rig *rig, enum kernel_counter counter)
{
    uint64_t count = 0;
    for (int slot = 0; rig->engine->ports[slot]; slot++)
        for (size_t stripe = 0; stripe < COUNTER_STRIPES; stripe++)
            for (size_t direction = 0; direction < DIRECTIONS; direction++)
                count += rig->shared->ports[slot].counters[stripe][direction][counter];
    return count;
}
