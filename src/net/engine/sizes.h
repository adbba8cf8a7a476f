/* What becomes of a packet that is too big for where it is going. docs/mtu.md says why. */
#pragma once

#include "net/engine/gateway.h"

enum fit {
    FIT_WHOLE,
    FIT_CUT,       /* into TCP segments */
    FIT_FRAGMENTS, /* of IPv4 */
    FIT_REFUSE,    /* with an ICMP error */
    FIT_DISCARD,
};

/* `limit` is the largest IP packet that may go on. */
enum fit size_judge(const struct packet *packet, uint32_t limit, bool drops_oversize);

/* Takes the pieces of a packet, each a frame with HEADROOM in front. */
struct piece_taker {
    void (*take)(void *context, uint8_t *frame, size_t length);
    void *context;
    uint8_t *buffer; /* LARGEST_FRAME bytes, in which they are made */
};

void cut_segments(const struct packet *packet, uint32_t limit, struct piece_taker taker);
void cut_fragments(const struct packet *packet, uint32_t limit, struct piece_taker taker);

/* Lowers the MSS that a SYN announces, and says whether it had to. */
bool clamp_mss(struct packet *packet, uint32_t limit);

/* Writes the ICMP error for the packet's sender as a frame to the guest, and gives its length. */
size_t too_big_error(const struct question *question, const struct prefix *source, uint8_t *frame);
