/* What the tcp provider shows of a segment and its connection. */

inline uint8_t TH_FIN = 0x01;
inline uint8_t TH_SYN = 0x02;
inline uint8_t TH_RST = 0x04;
inline uint8_t TH_PUSH = 0x08;
inline uint8_t TH_ACK = 0x10;
inline uint8_t TH_URG = 0x20;
inline uint8_t TH_ECE = 0x40;
inline uint8_t TH_CWR = 0x80;

/* The numbers are Linux's. It counts an idle or bound socket as closed, so those two never show. */
inline int TCP_STATE_IDLE = -2;
inline int TCP_STATE_BOUND = -1;
inline int TCP_STATE_ESTABLISHED = 1;
inline int TCP_STATE_SYN_SENT = 2;
inline int TCP_STATE_SYN_RECEIVED = 3;
inline int TCP_STATE_FIN_WAIT_1 = 4;
inline int TCP_STATE_FIN_WAIT_2 = 5;
inline int TCP_STATE_TIME_WAIT = 6;
inline int TCP_STATE_CLOSED = 7;
inline int TCP_STATE_CLOSE_WAIT = 8;
inline int TCP_STATE_LAST_ACK = 9;
inline int TCP_STATE_LISTEN = 10;
inline int TCP_STATE_CLOSING = 11;

inline string tcp_state_string[int state] =
    state == TCP_STATE_IDLE ? "state-idle" :
    state == TCP_STATE_BOUND ? "state-bound" :
    state == TCP_STATE_ESTABLISHED ? "state-established" :
    state == TCP_STATE_SYN_SENT ? "state-syn-sent" :
    state == TCP_STATE_SYN_RECEIVED ? "state-syn-received" :
    state == TCP_STATE_FIN_WAIT_1 ? "state-fin-wait1" :
    state == TCP_STATE_FIN_WAIT_2 ? "state-fin-wait2" :
    state == TCP_STATE_TIME_WAIT ? "state-time-wait" :
    state == TCP_STATE_CLOSED ? "state-closed" :
    state == TCP_STATE_CLOSE_WAIT ? "state-close-wait" :
    state == TCP_STATE_LAST_ACK ? "state-last-ack" :
    state == TCP_STATE_LISTEN ? "state-listen" :
    state == TCP_STATE_CLOSING ? "state-closing" : "<unknown>";

typedef struct tcpinfo {
	uint16_t tcp_sport;
	uint16_t tcp_dport;
	uint32_t tcp_seq;
	uint32_t tcp_ack;
	uint8_t tcp_offset; /* bytes */
	uint8_t tcp_flags;
	uint16_t tcp_window;
	uint16_t tcp_checksum;
	uint16_t tcp_urgent;
	struct tcphdr *tcp_hdr;
} tcpinfo_t;

inline uint8_t __tcp_offset(uint8_t *header) = (header[12] >> 4) * 4;
inline uint8_t __tcp_flags(uint8_t *header) = header[13];
inline uint32_t __tcp_sequence(uint8_t *header) = ntohl(((struct tcphdr *)header)->seq);

translator tcpinfo_t < struct tcphdr *H > {
	tcp_sport = ntohs(H->source);
	tcp_dport = ntohs(H->dest);
	tcp_seq = ntohl(H->seq);
	tcp_ack = ntohl(H->ack_seq);
	tcp_offset = __tcp_offset((uint8_t *)H);
	tcp_flags = __tcp_flags((uint8_t *)H);
	tcp_window = ntohs(H->window);
	tcp_checksum = ntohs(H->check);
	tcp_urgent = ntohs(H->urg_ptr);
	tcp_hdr = H;
};

typedef struct tcplsinfo {
	int32_t tcps_state;
} tcplsinfo_t;

translator tcplsinfo_t < int state > {
	tcps_state = state;
};

/* A socket does not know its process, so the provider notes who connects and who listens. */
pid_t __tcp_connector[struct sock *];
pid_t __tcp_listener[struct net *, uint16_t];

inline pid_t __either_pid(pid_t first, pid_t second) = first ? first : second;

/* While a process has a socket locked, nothing else works on it. */
inline pid_t __tcp_owner(struct sock *socket) =
    __is_full_socket(socket) && socket->sk_lock.owned ? pid : __either_pid(__tcp_connector[socket],
    __tcp_listener[__namespace_of(socket), socket->__sk_common.skc_num]);

/* A connection inherits its listener's backlog, and has no file until it is accepted. */
inline int __is_active_open(struct sock *socket) = socket->sk_max_ack_backlog == 0 &&
    (socket->__sk_common.skc_state != TCP_STATE_SYN_RECEIVED || socket->sk_socket != NULL);

/* Linux keeps no initial numbers, but counts from them. Only an active open counts its SYN. */
inline uint32_t __initial_sent(struct tcp_sock *tcp) =
    tcp->snd_una - tcp->bytes_acked - !__is_active_open((struct sock *)tcp);
inline uint32_t __initial_received(struct tcp_sock *tcp) =
    tcp->rcv_nxt == 0 && tcp->bytes_received == 0 ? 0 : tcp->rcv_nxt - tcp->bytes_received - 1;

inline uint32_t __sequence_of(struct sk_buff *queued, uint32_t otherwise) =
    queued ? ((struct tcp_skb_cb *)queued->cb)->seq : otherwise;

inline uint32_t __segments_as_bytes(struct tcp_sock *tcp, uint64_t segments) =
    segments * tcp->mss_cache >> 32 ? 0xffffffff : segments * tcp->mss_cache;

/* BTF does not give the length of a jiffy, but the longest delay of an ACK is 200 ms in jiffies. */
inline uint32_t __timeout_ms(struct inet_connection_sock *connection) =
    connection->icsk_delack_max ? connection->icsk_rto * 200 / connection->icsk_delack_max : 0;

/* snd_nxt moves past a new segment only after it has been sent. */
inline int __is_retransmission(__traffic_t *T) = T->is_outbound && T->tcp->total_retrans &&
    (int32_t)(__tcp_sequence(T->payload) - T->tcp->snd_nxt) < 0 &&
    (T->length > __tcp_offset(T->payload) || __tcp_flags(T->payload) & (TH_SYN | TH_FIN));

/* A listener has no peer, but the segment that it got has. */
inline int __has_endpoints(__traffic_t *T) = T->tcp != NULL || T->ip == NULL;
inline uint16_t __tcp_port(__traffic_t *T, int is_remote) =
    __has_endpoints(T) ? __socket_port(T->socket, is_remote) : __packet_port(T, is_remote);
inline string __tcp_address(__traffic_t *T, int is_remote) = __has_endpoints(T) ?
    __socket_address(&T->socket->__sk_common, is_remote) : __packet_address(T, is_remote);

inline int __stays_here(string local, string remote) =
    local == remote || index(remote, "127.") == 0;
inline struct dst_entry *__tcp_route(__traffic_t *T) = T->tcp ? T->socket->sk_dst_cache : NULL;

typedef struct tcpsinfo {
	uintptr_t tcps_addr;
	int tcps_local;
	int tcps_active;
	uint16_t tcps_lport;
	uint16_t tcps_rport;
	string tcps_laddr;
	string tcps_raddr;
	int32_t tcps_state;
	uint32_t tcps_iss;
	uint32_t tcps_irs;
	uint32_t tcps_suna;
	uint32_t tcps_snxt;
	uint32_t tcps_rack;
	uint32_t tcps_rnxt;
	uint32_t tcps_swnd;
	int32_t tcps_snd_ws;
	uint32_t tcps_rwnd;
	int32_t tcps_rcv_ws;
	uint32_t tcps_cwnd;          /* bytes */
	uint32_t tcps_cwnd_ssthresh; /* bytes */
	uint32_t tcps_sack_fack;
	uint32_t tcps_sack_snxt;
	uint32_t tcps_rto; /* milliseconds, as are the two that follow */
	uint32_t tcps_rtt;
	uint32_t tcps_rtt_sd;
	uint32_t tcps_mss;
	int tcps_retransmit;
} tcpsinfo_t;

translator tcpsinfo_t < __traffic_t *T > {
	tcps_addr = (uintptr_t)T->socket;
	tcps_local = __tcp_route(T) ? (__tcp_route(T)->dev->flags & IFF_LOOPBACK) != 0 :
	    __stays_here(__tcp_address(T, 0), __tcp_address(T, 1));
	tcps_active = T->tcp && __is_active_open(T->socket);
	tcps_lport = __tcp_port(T, 0);
	tcps_rport = __tcp_port(T, 1);
	tcps_laddr = __tcp_address(T, 0);
	tcps_raddr = __tcp_address(T, 1);
	tcps_state = T->tcp_state;
	tcps_iss = T->tcp ? __initial_sent(T->tcp) : 0;
	tcps_irs = T->tcp ? __initial_received(T->tcp) : 0;
	tcps_suna = T->tcp ? T->tcp->snd_una : 0;
	tcps_snxt = T->tcp ? T->tcp->snd_nxt : 0;
	tcps_rack = T->tcp ? T->tcp->rcv_wup : 0;
	tcps_rnxt = T->tcp ? T->tcp->rcv_nxt : 0;
	tcps_swnd = T->tcp ? T->tcp->snd_wnd : 0;
	tcps_snd_ws = T->tcp ? T->tcp->rx_opt.snd_wscale : 0;
	tcps_rwnd = T->tcp ? T->tcp->rcv_wnd : 0;
	tcps_rcv_ws = T->tcp ? T->tcp->rx_opt.rcv_wscale : 0;
	tcps_cwnd = T->tcp ? __segments_as_bytes(T->tcp, T->tcp->snd_cwnd) : 0;
	tcps_cwnd_ssthresh = T->tcp ? __segments_as_bytes(T->tcp, T->tcp->snd_ssthresh) : 0;
	tcps_sack_fack = !T->tcp ? 0 : T->tcp->sacked_out ?
	    __sequence_of(T->tcp->highest_sack, T->tcp->snd_nxt) : T->tcp->snd_una;
	tcps_sack_snxt = T->tcp ? __sequence_of(T->tcp->retransmit_skb_hint, T->tcp->snd_una) : 0;
	tcps_rto = T->tcp ? __timeout_ms(&T->tcp->inet_conn) : 0;
	tcps_rtt = T->tcp ? (T->tcp->srtt_us >> 3) / 1000 : 0;
	tcps_rtt_sd = T->tcp ? (T->tcp->mdev_us >> 2) / 1000 : 0;
	tcps_mss = T->tcp ? T->tcp->mss_cache : 0;
	tcps_retransmit = T->tcp && __is_retransmission(T);
};
