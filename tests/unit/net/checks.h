/* What the tests of the engine say again and again. */
#pragma once

#include "../unit.h"
#include "rig.h"

static inline void close_rig(struct rig **rig)
{
    rig_close(*rig);
}

/* Declares `rig`, with these lines added to port a. */
#define RIG_ON(underlay_mtu, lines)                       \
    __attribute__((cleanup(close_rig))) struct rig *rig = \
        rig_open(BASE_CONFIG lines, underlay_mtu, NULL)
#define RIG(lines) RIG_ON(9000, lines)

#define assert_dropped(feeding, reason)                                        \
    do {                                                                       \
        uint64_t dropped = rig_drops(rig, UNSTIR_REASON_##reason);             \
        assert_int_equal(feeding, 0);                                          \
        assert_int_equal(rig_drops(rig, UNSTIR_REASON_##reason), dropped + 1); \
    } while (0)

#define assert_passed(feeding) assert_int_equal(feeding, 1)

static inline bool is_intact(const struct sent *sent)
{
    size_t length;
    const uint8_t *frame = sent_frame(sent, &length);
    return frame_is_intact(frame, length);
}

/* The IP packet of the guest. */
static inline const uint8_t *sent_ip(const struct sent *sent)
{
    return sent_frame(sent, &(size_t){ 0 }) + ETHERNET_SIZE;
}

#define assert_sent(feeding, to, expected)                    \
    do {                                                      \
        assert_passed(feeding);                               \
        struct unstir_flow seen = sent_flow(rig->sent);       \
        assert_string_equal(flow_text(&seen).text, expected); \
        assert_int_equal(rig->sent->slot, to);                \
        assert_true(is_intact(rig->sent));                    \
    } while (0)

static inline uint64_t counted(const struct rig *rig, unsigned direction, enum counter counter)
{
    return rig->engine->ports[0]->counters[direction].counts[counter];
}
