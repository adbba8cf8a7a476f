#!/usr/sbin/dtrace -s
/*
 * uft-hit.d [PORT]: each packet that hits the unified flow table, on any port or this one.
 *
 * IDLE is the time since the last hit, by a clock that ticks every few milliseconds.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %-3s %5s %-20s %5s %-20s %5s %5s %8s %s\n", "PORT", "DIR",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "EPOCH", "IDLE(ms)", "PATH");
}

unstir*:::uft-hit
/$$1 == "" || stringof(args[1]) == $$1/
{
	this->flow = args[2];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %-3s %5d %-20s %5d %-20s %5d %5d %8d %s\n",
	    args[1], args[0] == UNSTIR_OUT ? "out" : "in", this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    args[3], (timestamp - args[4]) / 1000000, probemod == "bpf" ? "kernel" : "user");
}
