/* The ip provider: packets as they pass between IP and the devices. */
#include "provider/traffic.h"

#define GIVE_IP                                           \
    GIVE_PACKET("args[0]")                                \
    "__arg[3] = args[0]->dev;"                            \
    "this->is_ipv6 = __ip_version(this->ip_header) == 6;" \
    "__arg[4] = this->is_ipv6 ? NULL : this->ip_header;"  \
    "__arg[5] = this->is_ipv6 ? this->ip_header : NULL;"

static const struct variant sends[] = {
    { NULL, TO_DEVICE,
      "/__is_ip_output(args[0])/ {"
      "    this->ip_header = __network_header(args[0]);"
      "    __note_ip(this->ip_header, __bytes_from(args[0], this->ip_header));"
      "    this->__traffic.socket = args[0]->sk;" GIVE_IP "}" },
    { 0 },
};

static const struct variant receives[] = {
    { NULL, FROM_DEVICE,
      "/(this->ip_header = __ip_input(args[0])) != NULL/ {"
      "    __note_ip(this->ip_header, __input_length(args[0], this->ip_header));" GIVE_IP "}" },
    { 0 },
};

#define IP_ARGUMENTS                            \
    { PACKET_ARGUMENTS,                         \
      { "struct net_device *", "ifinfo_t *" },  \
      { "struct iphdr *", "ipv4info_t *" },     \
      { "struct ipv6hdr *", "ipv6info_t *" } }, \
        "066345"

static const struct derived_probe probes[] = {
    { "vmlinux", "", "send", IP_ARGUMENTS, sends },
    { "vmlinux", "", "receive", IP_ARGUMENTS, receives },
};

DERIVED_PROVIDER(ip, FIRST_IP_ID, probes);
