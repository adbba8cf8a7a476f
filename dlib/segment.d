/* For the tcp provider's adapters: fills in this->__traffic, with or without a packet. */

inline int __is_tcp(struct sock *socket) =
    socket->sk_protocol == IPPROTO_TCP && socket->sk_type == SOCK_STREAM;

/* `state` is given because the kernel reports a change before it makes it. */
inline int __note_connection(struct sock *socket, int state) = (
    this->__traffic.socket = socket,
    this->__traffic.tcp = __is_full_socket(socket) && socket->__sk_common.skc_dport != 0 &&
    socket->__sk_common.skc_state != TCP_STATE_LISTEN ? (struct tcp_sock *)socket : NULL,
    this->__traffic.protocol = IPPROTO_TCP,
    this->__traffic.tcp_state = state);

inline int __state_of(struct sock *socket) =
    socket == NULL ? TCP_STATE_CLOSED :
    socket->__sk_common.skc_state == TCP_NEW_SYN_RECV ? TCP_STATE_SYN_RECEIVED :
    socket->__sk_common.skc_state == TCP_TIME_WAIT ?
    ((struct inet_timewait_sock *)socket)->tw_substate : socket->__sk_common.skc_state;

inline int __note_socket(struct sock *socket) = __note_connection(socket, __state_of(socket));

/* Replies that belong to no connection come from no socket, or from a raw one of the kernel's. */
inline int __note_sender(struct sock *socket) =
    !__is_full_socket(socket) || __is_tcp(socket) ? __note_socket(socket) :
    socket->sk_kern_sock && __note_socket(NULL);

/* Whether TCP made this packet, which is handed to a device. */
inline int __note_sent_segment(struct sk_buff *B) = __is_own_output(B) &&
    __note_packet(B) == IPPROTO_TCP && __note_sender(B->sk) && (this->__traffic.is_outbound = 1);

/* For cs_pid, when a socket connects, listens or closes. */
inline pid_t __owner_in(int state) = state == TCP_STATE_CLOSED ? 0 : pid;
inline pid_t __note_owner(struct sock *socket, int from, int to) =
    from == TCP_STATE_LISTEN || to == TCP_STATE_LISTEN ?
    (__tcp_listener[__namespace_of(socket), __socket_port(socket, 0)] = __owner_in(to)) :
    (__tcp_connector[socket] = __owner_in(to));

/* Linux closes the socket of a connection that enters TIME-WAIT, and keeps a small structure. */
inline int __enters_time_wait(struct sock *socket, int from, int to) = to == TCP_STATE_CLOSED &&
    (from == TCP_STATE_FIN_WAIT_2 || from == TCP_STATE_CLOSING) && socket->sk_err == 0 &&
    socket->__sk_common.skc_flags >> SOCK_DONE & 1;

/* Where a tracepoint gives only the socket, the headers are made up from that. */
this struct iphdr __made_up_ipv4;
this struct ipv6hdr __made_up_ipv6;
this struct tcphdr __made_up_tcp;

inline uint8_t *__make_up_ipv4(struct sock_common *S, int is_outbound) = (
    this->__made_up_ipv4.version = 4,
    this->__made_up_ipv4.ihl = sizeof (struct iphdr) / 4,
    this->__made_up_ipv4.saddr = *__ipv4_of(S, !is_outbound),
    this->__made_up_ipv4.daddr = *__ipv4_of(S, is_outbound),
    (uint8_t *)&this->__made_up_ipv4);

inline uint8_t *__make_up_ipv6(struct sock_common *S, int is_outbound) = (
    this->__made_up_ipv6.version = 6,
    this->__made_up_ipv6.saddr = *__ipv6_of(S, !is_outbound),
    this->__made_up_ipv6.daddr = *__ipv6_of(S, is_outbound),
    (uint8_t *)&this->__made_up_ipv6);

inline uint8_t *__make_up_tcp(struct tcp_sock *tcp, int is_outbound, uint8_t flags) = (
    this->__made_up_tcp.source = htons(__socket_port((struct sock *)tcp, !is_outbound)),
    this->__made_up_tcp.dest = htons(__socket_port((struct sock *)tcp, is_outbound)),
    this->__made_up_tcp.seq = htonl(is_outbound ? __initial_sent(tcp) :
    flags & TH_RST ? 0 : tcp->rcv_nxt - (flags & TH_SYN ? 1 : 0)),
    this->__made_up_tcp.ack_seq = is_outbound ? 0 :
    htonl(flags & TH_SYN ? tcp->snd_una : tcp->snd_nxt),
    this->__made_up_tcp.doff = sizeof (struct tcphdr) / 4,
    this->__made_up_tcp.syn = (flags & TH_SYN) != 0,
    this->__made_up_tcp.rst = (flags & TH_RST) != 0,
    this->__made_up_tcp.ack = (flags & TH_ACK) != 0,
    this->__made_up_tcp.window = htons(is_outbound ? tcp->rcv_wnd :
    flags & TH_SYN ? tcp->snd_wnd : tcp->snd_wnd >> tcp->rx_opt.snd_wscale),
    (uint8_t *)&this->__made_up_tcp);

/* A segment of the handshake: the SYN that is sent, or one with these flags that has arrived. */
inline int __note_handshake(struct sock *socket, int state, uint8_t flags) = (
    this->__traffic.is_outbound = flags == TH_SYN,
    this->__traffic.ip = __speaks_ipv6(&socket->__sk_common) ?
    __make_up_ipv6(&socket->__sk_common, flags == TH_SYN) :
    __make_up_ipv4(&socket->__sk_common, flags == TH_SYN),
    this->__traffic.payload = __make_up_tcp((struct tcp_sock *)socket, flags == TH_SYN, flags),
    this->__traffic.length = sizeof (struct tcphdr),
    __note_connection(socket, state));
