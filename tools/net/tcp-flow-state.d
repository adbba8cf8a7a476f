#!/usr/sbin/dtrace -s
/*
 * tcp-flow-state.d [PORT]: each change in the state of a TCP connection.
 *
 * The state is that of the guest's end, which is SRC.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %5s %-20s %5s %-20s %5s %-12s %s\n", "PORT",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "FROM", "TO");
}

unstir*:::tcp-flow-state
/$$1 == "" || stringof(args[0]) == $$1/
{
	this->flow = args[1];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %5d %-20s %5d %-20s %5d %-12s %s\n",
	    args[0], this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    args[4], args[5]);
}
