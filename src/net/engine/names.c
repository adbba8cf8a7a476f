#include "net/engine/names.h"

const char *const direction_names[DIRECTIONS] = { "out", "in" };
const char *const result_names[UNSTIR_DROP + 1] = { "pass", "hairpin", "drop" };
const char *const layer_names[LAYERS] = { "gateway", "firewall", "router", "nat", "overlay" };

const char *const reason_names[REASONS] = {
    [UNSTIR_REASON_NONE] = "none",
    [UNSTIR_REASON_TRUNCATED] = "truncated",
    [UNSTIR_REASON_BAD_HEADER] = "bad-header",
    [UNSTIR_REASON_BAD_CHECKSUM] = "bad-checksum",
    [UNSTIR_REASON_BAD_OFFLOAD] = "bad-offload",
    [UNSTIR_REASON_BAD_FRAGMENT] = "bad-fragment",
    [UNSTIR_REASON_BAD_GENEVE] = "bad-geneve",
    [UNSTIR_REASON_SOURCE_ROUTE] = "source-route",
    [UNSTIR_REASON_TOO_MANY_HEADERS] = "too-many-headers",
    [UNSTIR_REASON_ORPHAN_FRAGMENT] = "orphan-fragment",
    [UNSTIR_REASON_NO_PORT] = "no-port",
    [UNSTIR_REASON_SPOOFED] = "spoofed",
    [UNSTIR_REASON_NOT_FOR_GATEWAY] = "not-for-gateway",
    [UNSTIR_REASON_NOT_FOR_GUEST] = "not-for-guest",
    [UNSTIR_REASON_FIREWALL] = "firewall",
    [UNSTIR_REASON_NO_ROUTE] = "no-route",
    [UNSTIR_REASON_NO_MAPPING] = "no-mapping",
    [UNSTIR_REASON_NAT_EXHAUSTED] = "nat-exhausted",
    [UNSTIR_REASON_NAT_UNSUPPORTED] = "nat-unsupported",
    [UNSTIR_REASON_FLOW_CONFLICT] = "flow-conflict",
    [UNSTIR_REASON_FLOW_TABLE_FULL] = "flow-table-full",
    [UNSTIR_REASON_TOO_BIG] = "too-big",
    [UNSTIR_REASON_SEND_FAILED] = "send-failed",
};

const char *const tcp_state_names[TCP_STATES] = {
    [UNSTIR_TCP_NONE] = "none",
    [UNSTIR_TCP_SYN_SENT] = "syn-sent",
    [UNSTIR_TCP_LISTEN] = "listen",
    [UNSTIR_TCP_SYN_RECEIVED] = "syn-received",
    [UNSTIR_TCP_ESTABLISHED] = "established",
    [UNSTIR_TCP_FIN_WAIT] = "fin-wait",
    [UNSTIR_TCP_CLOSE_WAIT] = "close-wait",
    [UNSTIR_TCP_LAST_ACK] = "last-ack",
    [UNSTIR_TCP_TIME_WAIT] = "time-wait",
    [UNSTIR_TCP_CLOSED] = "closed",
};
