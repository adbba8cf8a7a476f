/* What the udp provider shows of a datagram and its endpoints. */

typedef struct udpinfo {
	uint16_t udp_sport;
	uint16_t udp_dport;
	uint16_t udp_length;
	uint16_t udp_checksum;
	struct udphdr *udp_hdr;
} udpinfo_t;

translator udpinfo_t < struct udphdr *H > {
	udp_sport = ntohs(H->source);
	udp_dport = ntohs(H->dest);
	udp_length = ntohs(H->len);
	udp_checksum = ntohs(H->check);
	udp_hdr = H;
};

typedef struct udpsinfo {
	uintptr_t udps_addr;
	uint16_t udps_lport;
	uint16_t udps_rport;
	string udps_laddr;
	string udps_raddr;
} udpsinfo_t;

/* From the datagram, since a socket need have neither an address nor a peer. */
translator udpsinfo_t < __traffic_t *T > {
	udps_addr = (uintptr_t)T->socket;
	udps_lport = __packet_port(T, 0);
	udps_rport = __packet_port(T, 1);
	udps_laddr = __packet_address(T, 0);
	udps_raddr = __packet_address(T, 1);
};
