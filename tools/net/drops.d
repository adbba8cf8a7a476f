#!/usr/sbin/dtrace -s
/*
 * drops.d [PORT]: each packet that is dropped, with the reason, and totals at the end.
 *
 * A packet from the underlay that belongs to no port has "-" for one.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %-3s %5s %-20s %5s %-20s %5s %6s %s\n", "PORT", "DIR",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "BYTES", "REASON");
}

unstir*:::packet-drop
/$$1 == "" || stringof(args[1]) == $$1/
{
	this->flow = args[2];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %-3s %5d %-20s %5d %-20s %5d %6d %s\n",
	    args[1][0] != 0 ? stringof(args[1]) : "-",
	    args[0] == UNSTIR_OUT ? "out" : "in", this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    args[3]->length, args[5]);
	@drops[stringof(args[5])] = count();
}

END
{
	printa("%@8d %s\n", @drops);
}
