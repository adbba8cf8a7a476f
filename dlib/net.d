/*
 * What the ip, tcp and udp providers have in common.
 *
 * No one argument of a kernel hook tells the whole story: a packet may have no socket, and a socket
 * no packet. So an adapter notes what it knows in a __traffic_t, which lasts for the firing, and
 * the translators read that.
 */

typedef struct __traffic {
	struct sock *socket;  /* may be NULL, or have only its struct sock_common */
	struct tcp_sock *tcp; /* the same, if it is the full socket of a TCP connection */
	uint8_t *ip;          /* NULL if there is no packet */
	uint8_t *payload;
	uint32_t length; /* of the payload */
	int protocol;
	int is_outbound;
	int tcp_state;
} __traffic_t;

this __traffic_t __traffic;

inline int __ip_version(uint8_t *ip) = *ip >> 4;
inline int __ip_family(uint8_t *ip) = __ip_version(ip) == 6 ? AF_INET6 : AF_INET;

/* The destination follows the source in both versions. */
inline string __ip_address(uint8_t *ip, int is_destination) = inet_ntop(__ip_family(ip),
    ip + (__ip_version(ip) == 6 ? 8 + 16 * is_destination : 12 + 4 * is_destination));

inline uint16_t __packet_port(__traffic_t *T, int is_remote) =
    ntohs(((uint16_t *)T->payload)[is_remote == T->is_outbound]);
inline string __packet_address(__traffic_t *T, int is_remote) =
    __ip_address(T->ip, is_remote == T->is_outbound);

inline struct in6_addr *__ipv6_of(struct sock_common *S, int is_remote) =
    !__has_member(struct sock_common, skc_v6_daddr) ? NULL :
    is_remote ? &S->skc_v6_daddr : &S->skc_v6_rcv_saddr;
inline uint32_t *__ipv4_of(struct sock_common *S, int is_remote) =
    is_remote ? &S->skc_daddr : &S->skc_rcv_saddr;

inline int __is_mapped_ipv4(struct in6_addr *address) =
    *(uint64_t *)address == 0 && ((uint32_t *)address)[2] == htonl(0xffff);
/* An IPv6 socket speaks IPv4 when its addresses are mapped ones. */
inline int __speaks_ipv6(struct sock_common *S) = S->skc_family == AF_INET6 &&
    !__is_mapped_ipv4(__ipv6_of(S, 0)) && !__is_mapped_ipv4(__ipv6_of(S, 1));

inline string __socket_address(struct sock_common *S, int is_remote) = __speaks_ipv6(S) ?
    inet_ntoa6(__ipv6_of(S, is_remote)) : inet_ntoa(__ipv4_of(S, is_remote));

/* A closing socket gives up skc_num before it changes state, but keeps inet_sport. */
inline uint16_t __socket_port(struct sock *socket, int is_remote) =
    ntohs(is_remote ? socket->__sk_common.skc_dport : ((struct inet_sock *)socket)->inet_sport);

/* Half-open and time-wait connections have small structures of their own. */
inline int __is_full_socket(struct sock *socket) = socket != NULL &&
    socket->__sk_common.skc_state != TCP_TIME_WAIT &&
    socket->__sk_common.skc_state != TCP_NEW_SYN_RECV;

inline struct net *__namespace_of(struct sock *socket) =
    __has_member(possible_net_t, net) ? socket->__sk_common.skc_net.net : NULL;

typedef struct pktinfo {
	uintptr_t pkt_addr;
} pktinfo_t;

translator pktinfo_t < struct sk_buff *packet > {
	pkt_addr = (uintptr_t)packet;
};

typedef struct csinfo {
	uintptr_t cs_addr;
	uint64_t cs_cid;
	pid_t cs_pid;
	zoneid_t cs_zoneid;
} csinfo_t;

translator csinfo_t < __traffic_t *T > {
	cs_addr = (uintptr_t)T->socket;
	cs_cid = (uint64_t)T->socket;
	cs_pid = T->socket == NULL ? 0 : T->protocol == IPPROTO_TCP ? __tcp_owner(T->socket) :
	    T->protocol == IPPROTO_UDP && T->is_outbound ? pid : 0;
	cs_zoneid = 0;
};

typedef struct ipinfo {
	uint8_t ip_ver;
	uint32_t ip_plength;
	string ip_saddr;
	string ip_daddr;
} ipinfo_t;

translator ipinfo_t < __traffic_t *T > {
	ip_ver = __ip_version(T->ip);
	ip_plength = T->length;
	ip_saddr = __ip_address(T->ip, 0);
	ip_daddr = __ip_address(T->ip, 1);
};

typedef struct conninfo {
	string ci_local;
	string ci_remote;
	string ci_protocol;
} conninfo_t;

translator conninfo_t < struct sock *socket > {
	ci_local = __socket_address(&socket->__sk_common, 0);
	ci_remote = __socket_address(&socket->__sk_common, 1);
	ci_protocol = __speaks_ipv6(&socket->__sk_common) ? "ipv6" : "ipv4";
};
