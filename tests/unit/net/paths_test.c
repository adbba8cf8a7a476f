/*
 * Three engines get the same random rules and packets. The first is made to cross the layers every
 * time, the second serves hits in user space, and the third offers each packet to the tc program.
 * They must send the same bytes, and end with the same counts and TCP states.
 */
#include "checks.h"

#include <linux/pkt_cls.h>

#include "net/host/host.h"

#define PORTS 2
#define SEEDS 24
#define CHANGES 8
#define PACKETS 600
#define CONVERSATIONS 24

enum {
    SLOW,
    UFT,
    KERNEL,
    PATHS
};

static uint64_t randomness;
static struct frame frame, copy;

static uint32_t below(size_t bound)
{
    randomness = randomness * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)((randomness >> 33) % bound);
}

#define ANY_OF(array) (array)[below(COUNT_OF(array))]

static const char *random_rules(struct arena *arena)
{
    static const char *const actions[] = { "allow", "allow", "allow-stateless", "deny" };
    static const char *const predicates[] = {
        "",
        "",
        "proto tcp",
        "proto udp,icmp",
        "not proto icmp6",
        "dst-port 1-2",
        "src-port 3",
        "vni 99",
        "vni 100,700",
        "ethertype ipv6",
        "peer 192.0.2.0/24",
        "icmp-type 8,128",
        "any (src-port 1 all (proto tcp dst-port 3))",
    };
    const char *text = "";
    for (uint32_t count = below(7); count; count--) {
        const char *direction = direction_names[below(3) > 0], *action = ANY_OF(actions),
                   *first = ANY_OF(predicates);
        uint32_t priority = below(5);
        text = arena_printf(arena, "%srule = %s %u %s %s %s\n", text, direction, priority, action,
                            first, ANY_OF(predicates));
    }
    return text;
}

static const char *random_config(struct arena *arena)
{
    static const char *const choices[] = {
        "snat = 198.51.100.1 ports 1-3\nsnat = 2001:db8:e::1 ports 1-3\n",
        "ephemeral = 198.51.100.2\n",
        "floating = 2001:db8:e::2\n",
        "route = 10.7.0.0/16 subnet\n",
        "route = 203.0.113.0/28 via 192.0.2.12\n",
        "oversize = drop\n",
        "mtu = 1400\n",
    };
    const char *text = arena_printf(arena, BASE_CONFIG "max-flows = 256\n%s", random_rules(arena));
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (below(i < 4 ? 2 : 4) == 0)
            text = arena_printf(arena, "%s%s", text, choices[i]);
    return arena_printf(arena, "%s" SECOND_PORT "max-flows = 256\n%s", text, random_rules(arena));
}

static struct spec random_conversation(void)
{
    static const char *const peers[] = { PEER,  OUTSIDER,  "192.0.2.13",  "10.7.0.1",
                                         PEER6, OUTSIDER6, "2001:db8::13" };
    struct spec spec = { .dst = ip(ANY_OF(peers)) };
    bool is_ipv4 = spec.dst.family == FAMILY_IPV4;
    const uint8_t protocols[] = { PROTOCOL_TCP,
                                  PROTOCOL_TCP,
                                  PROTOCOL_UDP,
                                  PROTOCOL_UDP,
                                  is_ipv4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6,
                                  47 };
    spec.src = ip(is_ipv4 ? GUEST : GUEST6);
    spec.protocol = ANY_OF(protocols);
    spec.src_port = (uint16_t)(1 + below(3));
    spec.dst_port = (uint16_t)(1 + below(3));
    return spec;
}

static void damage(void)
{
    if (below(8) == 0) {
        size_t place = below(MIN(frame.length, OVERHEAD + 80));
        frame.bytes[place] ^= (uint8_t)(1 << below(8));
    } else if (below(30) == 0) {
        frame.length += below(16);
        frame.length -= 8;
    }
}

/* Makes `frame`, and gives the slot that it comes from. */
static int random_packet(struct spec spec)
{
    static const char *const own[FAMILIES][4] = { { GUEST, GUEST, "198.51.100.1", "198.51.100.2" },
                                                  { GUEST6, GUEST6, "2001:db8:e::1",
                                                    "2001:db8:e::2" } };
    static const uint8_t flags[] = { TCP_SYN, TCP_SYN | TCP_ACK, TCP_FIN | TCP_ACK, TCP_RST };
    bool is_in = below(2), is_ipv4 = spec.src.family == FAMILY_IPV4;
    if (is_in) {
        spec = reversed(spec);
        spec.dst = ip(ANY_OF(own[!is_ipv4]));
    }
    if (spec.protocol == PROTOCOL_TCP)
        spec.flags = below(4) ? TCP_ACK : ANY_OF(flags);
    else if (is_ipv4)
        spec.flags = is_in ? ICMP_ECHO_ANSWER : ICMP_ECHO_QUESTION;
    else
        spec.flags = is_in ? ICMP6_ECHO_ANSWER : ICMP6_ECHO_QUESTION;
    spec.mss = spec.flags & TCP_SYN ? 1460 : 0;
    spec.may_fragment = below(2);
    spec.lacks_checksum = below(4) == 0;
    spec.size = below(4) ? below(64) : 1330 + below(160);
    frame_build(&frame, &spec);
    if (spec.size > 64 && below(8) == 0)
        frame_fragment(&frame, 32 * below(2), 32, true);
    if (is_in)
        frame_tunnel(&frame, VNI, GUEST_MAC);
    damage();
    return is_in ? UNDERLAY : 0;
}

/* The entry that the packet would hit in that port, or NULL. */
static struct uft_entry *current_entry(const struct port *port, int slot)
{
    struct packet packet;
    size_t skipped = slot == UNDERLAY ? OVERHEAD : 0;
    unsigned direction = port->slot == slot ? UNSTIR_OUT : UNSTIR_IN;
    if (packet_parse(&packet, frame.bytes + skipped, frame.length - skipped,
                     &(struct offload){ 0 }))
        return NULL;
    uint32_t flow = flow_find(&port->flows, direction, &packet.datagram.key);
    struct uft_entry *entry = &port->flows.entries[flow + direction];
    return flow && entry->epoch == port->shared->epoch ? entry : NULL;
}

/* Hides those entries from this one packet, and leaves the layers' state alone. */
static void feed_layers(struct rig *rig, int slot)
{
    struct uft_entry *hidden[PORTS];
    uint32_t versions[PORTS] = { 0 };
    for (size_t i = 0; i < PORTS; i++)
        if ((hidden[i] = current_entry(rig->engine->ports[i], slot))) {
            hidden[i]->epoch = 0;
            versions[i] = hidden[i]->version;
        }
    rig_feed(rig, slot, &frame, NULL);
    for (size_t i = 0; i < PORTS; i++) {
        const struct flow_table *flows = &rig->engine->ports[i]->flows;
        if (hidden[i] && hidden[i]->version == versions[i] &&
            flow_record(flows, (uint32_t)(hidden[i] - flows->entries))->is_used)
            hidden[i]->epoch = rig->shared->ports[i].epoch;
    }
}

/* Gives false if the packet is left to the host, as not being the engine's. */
static bool feed_kernel(struct rig *rig, int slot)
{
    memcpy(&copy, &frame, offsetof(struct frame, bytes) + frame.length);
    uint64_t hits = rig_kernel_count(rig, KERNEL_HITS);
    uint32_t verdict = rig_run_program(rig, slot == UNDERLAY ? PROGRAM_UNDERLAY : PROGRAM_PORT,
                                       &copy, &(uint32_t){ 0 });
    if (slot == UNDERLAY && verdict == (uint32_t)TC_ACT_UNSPEC && copy.length == frame.length &&
        rig_kernel_count(rig, KERNEL_HITS) == hits)
        return false;
    assert_true(verdict == TC_ACT_REDIRECT || verdict == RUN_REFUSED);
    if (rig_kernel_count(rig, KERNEL_HITS) == hits) {
        rig_feed(rig, slot, &copy, NULL);
    } else {
        rig->sent_count = 1;
        memcpy(&rig->sent->frame, &copy, offsetof(struct frame, bytes) + copy.length);
    }
    return true;
}

static bool has_same_output(const struct rig *expected, const struct rig *rig)
{
    bool is_same = rig->sent_count == expected->sent_count;
    for (size_t i = 0; is_same && i < rig->sent_count; i++)
        is_same = !memcmp(&rig->sent[i].frame, &expected->sent[i].frame,
                          offsetof(struct frame, bytes) + rig->sent[i].frame.length);
    return is_same;
}

static void print_frame(const char *title, const struct frame *shown)
{
    print_error("%s:", title);
    for (size_t i = 0; i < MIN(shown->length, 160); i++)
        print_error(" %02x", shown->bytes[i]);
    print_error("\n");
}

static void report_difference(struct rig **rigs, size_t path)
{
    print_error("%s", engine_config(rigs[SLOW]->engine)->text);
    print_frame("given", &frame);
    if (rigs[SLOW]->sent_count)
        print_frame("the layers sent", &rigs[SLOW]->sent->frame);
    if (rigs[path]->sent_count)
        print_frame("the other path sent", &rigs[path]->sent->frame);
    fail_test("the %s path differs", path == UFT ? "UFT" : "kernel");
}

static uint64_t total(const struct rig *rig, enum counter counter)
{
    uint64_t sum = 0;
    for (int slot = 0; slot < PORTS; slot++)
        for (unsigned direction = 0; direction < DIRECTIONS; direction++)
            sum += rig->engine->ports[slot]->counters[direction].counts[counter];
    return sum;
}

static void assert_same_state(const struct rig *expected, const struct rig *rig)
{
    assert_int_equal(total(rig, COUNT_PACKETS) + rig_kernel_count(rig, KERNEL_HITS),
                     total(expected, COUNT_PACKETS));
    assert_int_equal(total(rig, COUNT_BYTES) + rig_kernel_count(rig, KERNEL_BYTES),
                     total(expected, COUNT_BYTES));
    for (enum unstir_reason reason = 0; reason < REASONS; reason++)
        assert_int_equal(rig_drops(rig, reason), rig_drops(expected, reason));
    const struct flow_table *ours = &rig->engine->ports[0]->flows,
                            *theirs = &expected->engine->ports[0]->flows;
    assert_int_equal(ours->count, theirs->count);
    for (uint32_t at = ours->first; at < ours->untouched; at++)
        assert_int_equal(ours->entries[at].tcp_state, theirs->entries[at].tcp_state);
}

static void converse(struct rig **rigs, size_t paths, const struct spec *conversations)
{
    for (int i = 0; i < PACKETS; i++) {
        int slot = random_packet(conversations[below(CONVERSATIONS)]);
        if (paths > KERNEL && !feed_kernel(rigs[KERNEL], slot))
            continue;
        feed_layers(rigs[SLOW], slot);
        rig_feed(rigs[UFT], slot, &frame, NULL);
        for (size_t path = UFT; path < paths; path++)
            if (!has_same_output(rigs[SLOW], rigs[path]))
                report_difference(rigs, path);
    }
}

static void compare_paths(struct fastpath *fastpath)
{
    size_t paths = fastpath ? PATHS : KERNEL;
    uint64_t hits[PATHS] = { 0 };
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        AUTO_ARENA struct arena arena = { 0 };
        struct rig *rigs[PATHS] = { 0 };
        struct spec conversations[CONVERSATIONS];
        randomness = seed;
        for (size_t i = 0; i < CONVERSATIONS; i++)
            conversations[i] = random_conversation();
        uint64_t now_ns = host_now_ns(); /* the tc program reads the real clock */
        for (int change = 0; change < CHANGES; change++) {
            const char *config = random_config(&arena);
            for (size_t path = 0; path < paths; path++) {
                if (change)
                    rig_configure(rigs[path], config);
                else
                    rigs[path] =
                        rig_open(config, seed % 2 ? 1500 : 9000, path == KERNEL ? fastpath : NULL);
                rigs[path]->now_ns = now_ns;
            }
            converse(rigs, paths, conversations);
        }
        for (size_t path = paths; path--;) {
            assert_same_state(rigs[SLOW], rigs[path]);
            hits[path] += path == KERNEL ? rig_kernel_count(rigs[path], KERNEL_HITS)
                                         : counted(rigs[path], UNSTIR_OUT, COUNT_HITS) +
                                               counted(rigs[path], UNSTIR_IN, COUNT_HITS);
            rig_close(rigs[path]);
        }
    }
    assert_int_equal(hits[SLOW], 0);
    for (size_t path = UFT; path < paths; path++)
        assert_in_range(hits[path], SEEDS * CHANGES * PACKETS / 4, UINT32_MAX);
}

TEST(hit_does_what_the_layers_would)
{
    compare_paths(NULL);
}

TEST(tc_program_does_the_same)
{
    if (geteuid()) {
        print_message("loading the tc program needs root\n");
        skip();
    }
    struct error err;
    struct fastpath *fastpath = fastpath_load(&err);
    if (!fastpath)
        fail_test("%s", err.text);
    compare_paths(fastpath);
    fastpath_close(fastpath);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hit_does_what_the_layers_would),
        cmocka_unit_test(tc_program_does_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
