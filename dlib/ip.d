/* What the ip provider shows of an interface and of each version's header. */

typedef struct ifinfo {
	string if_name;
	int8_t if_local;
	uint32_t if_ipstack; /* the inode number of the network namespace */
	uintptr_t if_addr;
} ifinfo_t;

translator ifinfo_t < struct net_device *device > {
	if_name = device->name;
	if_local = (device->flags & IFF_LOOPBACK) != 0;
	if_ipstack = __has_member(possible_net_t, net) ? device->nd_net.net->ns.inum : 0;
	if_addr = (uintptr_t)device;
};

inline string __protocol_name(uint8_t protocol) =
    protocol == IPPROTO_TCP ? "TCP" :
    protocol == IPPROTO_UDP ? "UDP" :
    protocol == IPPROTO_ICMP ? "ICMP" :
    protocol == IPPROTO_ICMPV6 ? "ICMPV6" :
    protocol == IPPROTO_IGMP ? "IGMP" :
    protocol == IPPROTO_EGP ? "EGP" :
    protocol == IPPROTO_IPV6 ? "IPv6" :
    protocol == IPPROTO_ROUTING ? "ROUTE" :
    protocol == IPPROTO_GRE ? "GRE" :
    protocol == IPPROTO_ESP ? "ESP" :
    protocol == IPPROTO_AH ? "AH" :
    protocol == IPPROTO_OSPF ? "OSPF" :
    protocol == IPPROTO_SCTP ? "SCTP" : lltostr(protocol);

inline uint8_t IPH_MF = 0x1;
inline uint8_t IPH_DF = 0x2;

typedef struct ipv4info {
	uint8_t ipv4_ver;
	uint8_t ipv4_ihl; /* bytes */
	uint8_t ipv4_tos;
	uint16_t ipv4_length;
	uint16_t ipv4_ident;
	uint8_t ipv4_flags;
	uint16_t ipv4_offset; /* bytes */
	uint8_t ipv4_ttl;
	uint8_t ipv4_protocol;
	string ipv4_protostr;
	uint16_t ipv4_checksum;
	ipaddr_t ipv4_src;
	ipaddr_t ipv4_dst;
	string ipv4_saddr;
	string ipv4_daddr;
	struct iphdr *ipv4_hdr;
} ipv4info_t;

/* The header of the other version is NULL, and scripts read its members all the same. */
translator ipv4info_t < struct iphdr *H > {
	ipv4_ver = H ? H->version : 0;
	ipv4_ihl = H ? H->ihl * 4 : 0;
	ipv4_tos = H ? H->tos : 0;
	ipv4_length = H ? ntohs(H->tot_len) : 0;
	ipv4_ident = H ? ntohs(H->id) : 0;
	ipv4_flags = H ? ntohs(H->frag_off) >> 13 : 0;
	ipv4_offset = H ? (ntohs(H->frag_off) & 0x1fff) * 8 : 0;
	ipv4_ttl = H ? H->ttl : 0;
	ipv4_protocol = H ? H->protocol : 0;
	ipv4_protostr = H ? __protocol_name(H->protocol) : "<null>";
	ipv4_checksum = H ? ntohs(H->check) : 0;
	ipv4_src = H ? H->saddr : 0;
	ipv4_dst = H ? H->daddr : 0;
	ipv4_saddr = H ? inet_ntoa(&H->saddr) : "<null>";
	ipv4_daddr = H ? inet_ntoa(&H->daddr) : "<null>";
	ipv4_hdr = H;
};

typedef struct ipv6info {
	uint8_t ipv6_ver;
	uint8_t ipv6_tclass;
	uint32_t ipv6_flow;
	uint16_t ipv6_plen;
	uint8_t ipv6_nexthdr;
	string ipv6_nextstr;
	uint8_t ipv6_hlim;
	in6_addr_t *ipv6_src;
	in6_addr_t *ipv6_dst;
	string ipv6_saddr;
	string ipv6_daddr;
	struct ipv6hdr *ipv6_hdr;
} ipv6info_t;

translator ipv6info_t < struct ipv6hdr *H > {
	ipv6_ver = H ? H->version : 0;
	ipv6_tclass = H ? ntohl(*(uint32_t *)H) >> 20 : 0;
	ipv6_flow = H ? ntohl(*(uint32_t *)H) & 0xfffff : 0;
	ipv6_plen = H ? ntohs(H->payload_len) : 0;
	ipv6_nexthdr = H ? H->nexthdr : 0;
	ipv6_nextstr = H ? __protocol_name(H->nexthdr) : "<null>";
	ipv6_hlim = H ? H->hop_limit : 0;
	ipv6_src = H ? &H->saddr : NULL;
	ipv6_dst = H ? &H->daddr : NULL;
	ipv6_saddr = H ? inet_ntoa6(&H->saddr) : "<null>";
	ipv6_daddr = H ? inet_ntoa6(&H->daddr) : "<null>";
	ipv6_hdr = H;
};
