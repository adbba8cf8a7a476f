/*
 * mtu_sender.d NAMESPACE LIMIT STEP_MS: follows iperf3's socket in that network namespace, and ends
 * when it has stalled. For each step of time, prints the bytes acknowledged, the bytes left unsent,
 * and the lone segments: those that are no large send, and whose IP packet is over LIMIT.
 */
#pragma D option quiet

/* Long enough for a retransmission to have failed too. */
inline uint64_t PATIENCE_NS = 500 * 1000000;

uint64_t acked, progress_ns;
uint32_t awaited;
string cause[uint32_t];

BEGIN
{
	printf("ready\n");
}

tcp:::send
/args[3]->tcps_rport == 5201 && (this->tcp = (struct tcp_sock *)args[3]->tcps_addr) != NULL &&
    ((struct sock *)this->tcp)->__sk_common.skc_net.net->ns.inum == $1 &&
    (this->data = args[2]->ip_plength - args[4]->tcp_offset) > 500/
{
	this->step = timestamp / ($3 * 1000000);
	this->end = args[4]->tcp_seq + this->data;
	this->unsent = (uint32_t)(this->tcp->write_seq - this->end);
	this->mss = this->tcp->mss_cache;
	this->is_lone = this->data <= this->mss && args[2]->ip_plength + 20 > $2;
	@unsent[this->step] = avg(this->unsent);
	@window[this->step] = avg(this->tcp->snd_cwnd * this->mss);
	awaited = this->tcp->snd_una;
	if (this->tcp->bytes_acked > acked) {
		@acked[this->step] = sum(this->tcp->bytes_acked - acked);
		acked = this->tcp->bytes_acked;
		progress_ns = timestamp;
	}
}

tcp:::send
/this->is_lone/
{
	this->why = args[3]->tcps_retransmit ? "retransmit" :
	    this->unsent < this->mss ? "remainder" :
	    this->tcp->packets_out + 1 >= this->tcp->snd_cwnd ||
	    (uint32_t)(this->end - this->tcp->snd_una) + this->mss > this->tcp->snd_wnd ? "window" :
	    "other";
	@lone[this->step] = count();
	@causes[this->why] = count();
	if (cause[args[4]->tcp_seq] == "")
		cause[args[4]->tcp_seq] = this->why;
}

tick-20ms
/progress_ns && timestamp > progress_ns + PATIENCE_NS && cause[awaited] != ""/
{
	printf("stall %s %u\n", cause[awaited], awaited);
	exit(0);
}

END
{
	printa("acked %d %@d\n", @acked);
	printa("unsent %d %@d\n", @unsent);
	printa("window %d %@d\n", @window);
	printa("lone %d %@d\n", @lone);
	printa("cause %s %@d\n", @causes);
}
