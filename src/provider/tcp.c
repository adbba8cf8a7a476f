/* The tcp provider. Its adapters lean on dlib/segment.d. */
#include "provider/traffic.h"

/* Other protocols report their states here too. */
#define ON_STATE(condition, statements)                                      \
    NULL, HOOK_TRACEPOINT, "inet_sock_set_state", "struct sock *, int, int", \
        "/(" condition ") && __is_tcp(args[0])/ {" statements "}"

#define ON_SENT(condition, statements)                \
    NULL, TO_DEVICE,                                  \
        "/__note_sent_segment(args[0]) && " condition \
        "/ {" statements GIVE_TRANSPORT("args[0]") "}"

#define GIVE_HANDSHAKE(state, flags) \
    "__note_handshake(args[0], " state ", " flags ");" GIVE_TRANSPORT("0")

#define NOTE_OWNERS                                                                \
    {                                                                              \
        ON_STATE("args[2] == TCP_STATE_SYN_SENT || args[2] == TCP_STATE_LISTEN ||" \
                 "args[2] == TCP_STATE_CLOSED",                                    \
                 "__note_owner(args[0], args[1], args[2]);"),                      \
            .is_silent = true                                                      \
    }

#define GIVE_CHANGE(from, to) \
    "__note_connection(args[0], " to "); __arg[5] = " from ";" GIVE_TRANSPORT("0")
#define ENTERS_TIME_WAIT "__enters_time_wait(args[0], args[1], args[2])"

/* The owner is forgotten only after the last change. */
static const struct variant state_changes[] = {
    { ON_STATE("args[1] != args[2]",
               GIVE_CHANGE("args[1]", ENTERS_TIME_WAIT " ? TCP_STATE_TIME_WAIT : args[2]")) },
    { ON_STATE(ENTERS_TIME_WAIT, GIVE_CHANGE("TCP_STATE_TIME_WAIT", "TCP_STATE_CLOSED")) },
    NOTE_OWNERS,
    { 0 },
};

/*
 * A socket enters SYN-SENT before it has a port, so the probe waits for the first SYN. If none ever
 * reaches a device, as when a firewall drops them, it fires when the attempt ends.
 */
static const struct variant connect_requests[] = {
    { ON_STATE("args[2] == TCP_STATE_SYN_SENT", "awaits_syn[args[0]] = 1;"), .is_silent = true },
    { NULL, TO_DEVICE,
      "/args[0]->sk != NULL && args[0]->sk->__sk_common.skc_state == TCP_STATE_SYN_SENT &&"
      " awaits_syn[args[0]->sk] && __note_sent_segment(args[0])/ {"
      "    awaits_syn[args[0]->sk] = 0;" GIVE_TRANSPORT("args[0]") "}" },
    { ON_STATE("args[1] == TCP_STATE_SYN_SENT && awaits_syn[args[0]]",
               "awaits_syn[args[0]] = 0;" GIVE_HANDSHAKE("args[1]", "TH_SYN")) },
    NOTE_OWNERS,
    { 0 },
};

/* When both ends open at once, they pass through SYN-RECEIVED. */
static const struct variant connections[] = {
    { ON_STATE(
        "args[2] == TCP_STATE_ESTABLISHED && (args[1] == TCP_STATE_SYN_SENT ||"
        "args[1] == TCP_STATE_SYN_RECEIVED && __is_active_open(args[0]))",
        GIVE_HANDSHAKE("args[2]", "args[1] == TCP_STATE_SYN_SENT ? TH_SYN | TH_ACK : TH_ACK")) },
    NOTE_OWNERS,
    { 0 },
};

static const struct variant connect_refusals[] = {
    { NULL, HOOK_TRACEPOINT, "tcp_receive_reset", "struct sock *",
      "/args[0]->__sk_common.skc_state == TCP_STATE_SYN_SENT/"
      "{" GIVE_HANDSHAKE("TCP_STATE_SYN_SENT", "TH_RST | TH_ACK") "}" },
    NOTE_OWNERS,
    { 0 },
};

static const struct variant acceptances[] = {
    { ON_STATE("args[2] == TCP_STATE_ESTABLISHED && args[1] == TCP_STATE_SYN_RECEIVED &&"
               "!__is_active_open(args[0])",
               GIVE_HANDSHAKE("args[2]", "TH_ACK")) },
    NOTE_OWNERS,
    { 0 },
};

/* Only the reset that answers a segment without an ACK has an ACK and the sequence number 0. */
static const struct variant accept_refusals[] = {
    { ON_SENT("__tcp_flags(this->__traffic.payload) == (TH_RST | TH_ACK) &&"
              "__tcp_sequence(this->__traffic.payload) == 0",
              "") },
    { 0 },
};

static const struct variant sends[] = {
    { ON_SENT("1", "") },
    NOTE_OWNERS,
    { 0 },
};

#define DELIVERED                               \
    "{ __note_delivered(args[1], IPPROTO_TCP);" \
    "  __note_socket((struct sock *)args[0]);" GIVE_TRANSPORT("args[1]") "}"

static const struct variant receives[] = {
    { "segments of established connections", HOOK_TRACEPOINT, "tcp_probe",
      "struct sock *, struct sk_buff *", DELIVERED },
    { "segments that open or close a connection", HOOK_ENTRY, "tcp_rcv_state_process",
      "struct sock *, struct sk_buff *", DELIVERED },
    { "segments in TIME-WAIT", HOOK_ENTRY, "tcp_timewait_state_process",
      "struct inet_timewait_sock *, struct sk_buff *, ...", DELIVERED },
    { "segments for closed ports", HOOK_TRACEPOINT, "kfree_skb", "struct sk_buff *, _, int, ...",
      "/args[2] == SKB_DROP_REASON_NO_SOCKET && __is_ip(args[0]->protocol) &&"
      " __note_packet(args[0]) == IPPROTO_TCP/ { __note_socket(NULL);" GIVE_TRANSPORT(
          "args[0]") "}" },
    NOTE_OWNERS,
    { 0 },
};

#define SEGMENT_ARGUMENTS                                                                    \
    { PACKET_ARGUMENTS, { TRAFFIC, "tcpsinfo_t *" }, { "struct tcphdr *", "tcpinfo_t *" } }, \
        TRANSPORT_SOURCES

static const struct derived_probe probes[] = {
    { "vmlinux",
      "",
      "state-change",
      { { "void *" },
        { TRAFFIC, "csinfo_t *" },
        { "void *" },
        { TRAFFIC, "tcpsinfo_t *" },
        { "void *" },
        { "int", "tcplsinfo_t *" } },
      "062645",
      state_changes },
    { "vmlinux", "", "connect-request", SEGMENT_ARGUMENTS, connect_requests },
    { "vmlinux", "", "connect-established", SEGMENT_ARGUMENTS, connections },
    { "vmlinux", "", "connect-refused", SEGMENT_ARGUMENTS, connect_refusals },
    { "vmlinux", "", "accept-established", SEGMENT_ARGUMENTS, acceptances },
    { "vmlinux", "", "accept-refused", SEGMENT_ARGUMENTS, accept_refusals },
    { "vmlinux", "", "send", SEGMENT_ARGUMENTS, sends },
    { "vmlinux", "", "receive", SEGMENT_ARGUMENTS, receives },
};

DERIVED_PROVIDER(tcp, FIRST_TCP_ID, probes);
