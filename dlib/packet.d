/* For the adapters of the network providers: finds the headers in a struct sk_buff. */

inline uint16_t __ETHERNET_IPV4 = 0x0800;
inline uint16_t __ETHERNET_IPV6 = 0x86dd;
inline uint16_t __ETHERNET_VLAN = 0x8100;
inline int __PACKET_OTHERHOST = 3;

inline int __is_ip(uint16_t type) =
    type == htons(__ETHERNET_IPV4) || type == htons(__ETHERNET_IPV6);
inline uint8_t *__network_header(struct sk_buff *B) = B->head + B->network_header;
inline uint8_t *__transport_header(struct sk_buff *B) = B->head + B->transport_header;
inline uint32_t __bytes_from(struct sk_buff *B, uint8_t *at) = B->data + B->len - at;
inline int __ip_header_size(uint8_t *ip) = __ip_version(ip) == 6 ? 40 : (*ip & 0xf) * 4;

/* A packet passes each device of a stack, and IP deals with the uppermost. */
inline int __is_switch_port(struct net_device *device) =
    (device->priv_flags & (IFF_BRIDGE_PORT | IFF_OVS_DATAPATH)) != 0;
inline int __was_sent_above(struct sk_buff *B) = __is_switch_port(B->dev) ||
    B->dev->flags & IFF_SLAVE || B->dev->priv_flags & IFF_TEAM_PORT ||
    (__has_member(struct sk_buff, vlan_all) ? B->vlan_all : B->vlan_present);

/* For a packet that is handed to a device. */
inline int __is_ip_output(struct sk_buff *B) = __is_ip(B->protocol) && !__was_sent_above(B) &&
    (B->sk == NULL || B->sk->__sk_common.skc_family != AF_PACKET);

/* Not forwarded, nor wrapped by a tunnel, nor passed on from a device of another namespace. */
inline int __is_own_output(struct sk_buff *B) =
    B->skb_iif == 0 && B->inner_network_header == 0 && __is_ip_output(B) &&
    (!__has_member(possible_net_t, net) || B->sk == NULL ||
    B->sk->__sk_common.skc_net.net == B->dev->nd_net.net);

/* The IP header of a frame that a device hands over, or NULL. Its VLAN tag may still be on. */
inline uint8_t *__ip_input(struct sk_buff *B) =
    __is_switch_port(B->dev) ? NULL :
    B->protocol == htons(__ETHERNET_VLAN) ?
    (__is_ip(((uint16_t *)B->data)[1]) ? B->data + 4 : NULL) :
    __is_ip(B->protocol) && B->pkt_type != __PACKET_OTHERHOST ? B->data : NULL;

/* The frame may be padded, and the header of a merged packet over 64 KiB has no length. */
inline uint32_t __input_length(struct sk_buff *B, uint8_t *ip) =
    ((uint16_t *)ip)[__ip_version(ip) == 6 ? 2 : 1] == 0 ? __bytes_from(B, ip) :
    __ip_version(ip) == 6 ? 40 + ntohs(((uint16_t *)ip)[2]) : ntohs(((uint16_t *)ip)[1]);

/* A step along the headers is an offset from the IP header * 256 + the protocol found there. */
inline uint32_t __skip_extension(uint8_t *header, uint8_t type, uint32_t offset) =
    type == IPPROTO_HOPOPTS || type == IPPROTO_ROUTING || type == IPPROTO_DSTOPTS ?
    (offset + (header[1] + 1) * 8) << 8 | header[0] :
    type == IPPROTO_FRAGMENT && ntohs(((uint16_t *)header)[1]) >> 3 == 0 ?
    (offset + 8) << 8 | header[0] : offset << 8 | type;
inline uint32_t __next_step(uint8_t *ip, uint32_t step) =
    __skip_extension(ip + (step >> 8), step, step >> 8);

/* Only the first fragment has a transport header; the others end at IPPROTO_FRAGMENT. */
inline uint32_t __last_step(uint8_t *ip) = __ip_version(ip) == 6 ?
    __next_step(ip, __next_step(ip, __next_step(ip, __next_step(ip, 40 << 8 | ip[6])))) :
    (*ip & 0xf) * 4 << 8 | (ntohs(((uint16_t *)ip)[3]) & 0x1fff ? IPPROTO_FRAGMENT : ip[9]);

/* These fill in this->__traffic, and give its protocol. `size` counts from the IP header. */
inline int __note_step(uint8_t *ip, uint32_t size, uint32_t step) = (
    this->__traffic.ip = ip,
    this->__traffic.payload = ip + (step >> 8),
    this->__traffic.length = size - (step >> 8),
    this->__traffic.protocol = step & 0xff);
inline int __note_transport(uint8_t *ip, uint32_t size) = __note_step(ip, size, __last_step(ip));
inline int __note_ip(uint8_t *ip, uint32_t size) = __note_step(ip, size, __ip_header_size(ip) << 8);

inline int __note_packet(struct sk_buff *B) =
    __note_transport(__network_header(B), __bytes_from(B, __network_header(B)));

/* For a packet that has reached its transport, which therefore needs no search. */
inline int __note_delivered(struct sk_buff *B, uint8_t protocol) =
    __note_step(__network_header(B), __bytes_from(B, __network_header(B)),
    (B->transport_header - B->network_header) << 8 | protocol);
