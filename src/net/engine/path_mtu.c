/*
 * What the underlay's routers say about sizes (RFC 8201). Anyone can send such a message, so it is
 * believed only if the packet that it quotes has the source port and flow label that we would give
 * its inner flow. They come from a keyed hash, which leaves a blind forger one chance in 2^32.
 */
#include "net/engine/port.h"

#include "net/engine/bytes.h"

#define PATH_MTU_LIFETIME_NS SECONDS(600)

static bool is_ours(const struct engine *engine, const struct tunnel *tunnel,
                    const struct datagram *inner)
{
    uint32_t entropy = flow_hash(&engine->entropy_key, &inner->key);
    return !memcmp(tunnel->source, engine->shared->address.bytes, sizeof(union address)) &&
           tunnel->source_port == outer_source_port(entropy) &&
           !((tunnel->first_word ^ outer_first_word(entropy)) & 0xfffff);
}

static bool believe(struct engine *engine, uint8_t *message, size_t length, uint64_t now_ns)
{
    struct tunnel tunnel;
    struct datagram inner;
    if (length < ICMP_SIZE || message[0] != ICMP6_TOO_BIG ||
        tunnel_parse(&tunnel, message + ICMP_SIZE, length - ICMP_SIZE))
        return false;
    size_t start = ICMP_SIZE + tunnel.inner + ETHERNET_SIZE;
    uint32_t mtu = get32(message + 4);
    struct shared_peer *peer =
        table_get(&engine->peers_by_host, tunnel.destination, sizeof(union address));
    if (!peer || mtu < IPV6_LEAST_MTU || mtu >= tunnel.size ||
        quote_parse(&inner, message + start, length - start) || !is_ours(engine, &tunnel, &inner))
        return false;
    if (!peer->path_mtu || mtu < peer->path_mtu) {
        WRITE_ONCE(peer->path_mtu, mtu);
        engine->peers[peer - engine->shared->peers].path_mtu_until_ns =
            now_ns + PATH_MTU_LIFETIME_NS;
    }
    return true;
}

bool engine_path_too_big(struct engine *engine, uint8_t *message, size_t length, uint64_t now_ns)
{
    bool is_believed = believe(engine, message, length, now_ns);
    ++*(is_believed ? &engine->too_big_believed : &engine->too_big_ignored);
    return is_believed;
}
