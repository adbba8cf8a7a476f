#!/usr/sbin/dtrace -s
/*
 * port-process.d [PORT]: each packet that crosses a port, with the path that it took and the result.
 *
 * The flow is as it left, after any translation.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %-3s %5s %-20s %5s %-20s %5s %6s %-6s %s\n", "PORT", "DIR",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "BYTES", "PATH", "RESULT");
}

unstir*:::port-process-return
/$$1 == "" || stringof(args[1]) == $$1/
{
	this->flow = args[3];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %-3s %5d %-20s %5d %-20s %5d %6d %-6s %s\n",
	    args[1], args[0] == UNSTIR_OUT ? "out" : "in", this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    args[5]->length, args[8] == UNSTIR_PATH_KERNEL ? "kernel" :
	    args[8] == UNSTIR_PATH_UFT ? "uft" : "slow", args[9]);
}
