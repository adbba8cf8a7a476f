#include "net/engine/sizes.h"

#include "net/engine/bytes.h"

#define LEAST_PIECE 64 /* of payload; headers that leave less are not worth repeating */
#define LONGEST_ICMP_ERROR 576

enum {
    TCP_PSH = 0x08,
    TCP_URG = 0x20,
    TCP_CWR = 0x80
};
enum {
    TCP_OPTION_MSS = 2,
    TCP_OPTION_MD5 = 19,
    TCP_OPTION_AUTHENTICATION = 29
};

static bool has_option(const struct datagram *datagram, unsigned kind)
{
    size_t size;
    return tcp_option(datagram, kind, &size);
}

/* Cutting makes new checksums, which must not vouch for damaged data, or break a signature. */
static bool can_be_cut(const struct packet *packet, uint32_t limit)
{
    const struct datagram *datagram = &packet->datagram;
    if (datagram->key.flow.protocol != PROTOCOL_TCP || datagram->is_fragment ||
        datagram->payload + LEAST_PIECE > limit)
        return false;
    return packet->facts.segment_size ||
           (!has_option(datagram, TCP_OPTION_MD5) &&
            !has_option(datagram, TCP_OPTION_AUTHENTICATION) && transport_sum(datagram) == 0xffff);
}

enum fit size_judge(const struct packet *packet, uint32_t limit, bool drops_oversize)
{
    const struct datagram *datagram = &packet->datagram;
    uint32_t segment_size = packet->facts.segment_size;
    if (!segment_size && datagram->size <= limit)
        return FIT_WHOLE;
    bool is_large_send = segment_size && datagram->size - datagram->payload > segment_size;
    if (drops_oversize && !is_large_send && datagram->size > limit)
        return FIT_DISCARD;
    if (can_be_cut(packet, limit))
        return FIT_CUT;
    if (datagram->key.flow.family == FAMILY_IPV4 && !(get16(datagram->ip + 6) & IPV4_DONT_FRAGMENT))
        return FIT_FRAGMENTS;
    /* No error is sent about an error, or about a fragment other than the first. */
    return packet->has_quote || datagram->fragment_offset ? FIT_DISCARD : FIT_REFUSE;
}

/* Makes the header of the piece whose data starts `offset` bytes into the original's. */
static void adjust_segment(uint8_t *tcp, uint32_t offset, bool is_last)
{
    uint8_t flags = tcp[13];
    uint32_t skipped = offset + (offset && (flags & TCP_SYN));
    put32(tcp + 4, get32(tcp + 4) + skipped);
    if (offset)
        flags &= (uint8_t) ~(TCP_SYN | TCP_CWR);
    if (!is_last)
        flags &= (uint8_t) ~(TCP_FIN | TCP_PSH | TCP_RST);
    if (flags & TCP_URG) {
        uint32_t urgent = get16(tcp + 18);
        put16(tcp + 18, urgent > skipped ? urgent - skipped : 0);
        if (urgent <= skipped && offset)
            flags &= (uint8_t)~TCP_URG;
    }
    tcp[13] = flags;
}

void cut_segments(const struct packet *packet, uint32_t limit, struct piece_taker taker)
{
    const struct datagram *whole = &packet->datagram;
    uint32_t total = whole->size - whole->payload, most = limit - whole->payload;
    if (packet->facts.segment_size)
        most = MIN(most, packet->facts.segment_size);
    struct datagram piece = *whole;
    piece.ip = taker.buffer + ETHERNET_SIZE;
    uint32_t offset = 0;
    do {
        uint32_t size = MIN(most, total - offset);
        put_bytes(put_bytes(taker.buffer, packet->frame, ETHERNET_SIZE + whole->payload),
                  whole->ip + whole->payload + offset, size);
        piece.size = whole->payload + size;
        if (whole->key.flow.family == FAMILY_IPV4)
            put16(piece.ip + 4, get16(piece.ip + 4) + offset / most);
        adjust_segment(piece.ip + piece.transport, offset, offset + size == total);
        datagram_seal(&piece);
        taker.take(taker.context, taker.buffer, ETHERNET_SIZE + piece.size);
        offset += size;
    } while (offset < total);
}

/* Later fragments keep only the options that ask to be copied. The parser has checked the sizes. */
static void blank_options(uint8_t *at, const uint8_t *end)
{
    enum {
        NOP = 1,
        COPIED = 0x80
    };
    for (size_t size; at < end && *at; at += size) {
        size = *at == NOP ? 1 : at[1];
        if (!(*at & COPIED))
            memset(at, NOP, size);
    }
}

void cut_fragments(const struct packet *packet, uint32_t limit, struct piece_taker taker)
{
    const struct datagram *whole = &packet->datagram;
    uint32_t total = whole->size - whole->transport, most = (limit - whole->transport) & ~7U;
    struct datagram piece = *whole;
    piece.ip = taker.buffer + ETHERNET_SIZE;
    for (uint32_t offset = 0; offset < total; offset += most) {
        uint32_t size = MIN(most, total - offset);
        put_bytes(put_bytes(taker.buffer, packet->frame, ETHERNET_SIZE + whole->transport),
                  whole->ip + whole->transport + offset, size);
        piece.size = whole->transport + size;
        put16(piece.ip + 6, (get16(whole->ip + 6) + offset / 8) |
                                (offset + size < total ? IPV4_MORE_FRAGMENTS : 0));
        if (offset)
            blank_options(piece.ip + IPV4_SIZE, piece.ip + piece.transport);
        datagram_seal_header(&piece);
        taker.take(taker.context, taker.buffer, ETHERNET_SIZE + piece.size);
    }
}

bool clamp_mss(struct packet *packet, uint32_t limit)
{
    const struct datagram *datagram = &packet->datagram;
    uint32_t most =
        limit - TCP_SIZE - (datagram->key.flow.family == FAMILY_IPV4 ? IPV4_SIZE : IPV6_SIZE);
    size_t size;
    uint8_t *mss = tcp_option(datagram, TCP_OPTION_MSS, &size);
    if (!mss || size != 2 || get16(mss) <= most || has_option(datagram, TCP_OPTION_AUTHENTICATION))
        return false;
    /* The option may lie at an odd offset, so the whole header is summed. */
    uint8_t *tcp = datagram->ip + datagram->transport;
    uint16_t before = sum_bytes(tcp, datagram->payload - datagram->transport);
    put16(mss, most);
    checksum_adjust(tcp + 16, before, sum_bytes(tcp, datagram->payload - datagram->transport));
    return true;
}

size_t too_big_error(const struct question *question, const struct prefix *source, uint8_t *frame)
{
    const struct datagram *big = &question->packet->datagram;
    bool is_ipv4 = source->family == FAMILY_IPV4;
    uint8_t *at = reply_begin(frame, question->port, is_ipv4 ? PROTOCOL_ICMP : PROTOCOL_ICMP6,
                              source, big->key.flow.src);
    at = put32(at, is_ipv4 ? ICMP_UNREACHABLE << 24 | ICMP_FRAGMENTATION_NEEDED << 16
                           : ICMP6_TOO_BIG << 24);
    at = put32(at, question->mtu);
    size_t room =
        (is_ipv4 ? LONGEST_ICMP_ERROR : IPV6_LEAST_MTU) - (size_t)(at - frame - ETHERNET_SIZE);
    return reply_end(frame, put_bytes(at, big->ip, MIN(room, big->size)));
}
