#!/usr/sbin/dtrace -s
/*
 * layer-process.d [PORT]: what each layer does with a packet that misses the unified flow table.
 *
 * The flow is as it left the layer.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %-3s %-8s %5s %-20s %5s %-20s %5s %s\n", "PORT", "DIR", "LAYER",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "RESULT");
}

unstir*:::layer-process-return
/$$1 == "" || stringof(args[1]) == $$1/
{
	this->flow = args[4];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %-3s %-8s %5d %-20s %5d %-20s %5d %s\n",
	    args[1], args[0] == UNSTIR_OUT ? "out" : "in", args[2], this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    args[6]);
}
