#!/usr/sbin/dtrace -s
/*
 * rule-match.d [PORT]: the rule that decides in each layer, for packets that cross the layers.
 *
 * A layer that knows the flow from its state tries no rule, and so prints nothing.
 */
#pragma D option quiet
#pragma D option defaultargs

BEGIN
{
	printf("%-12s %-3s %-8s %5s %-20s %5s %-20s %5s %s\n", "PORT", "DIR", "LAYER",
	    "PROTO", "SRC", "SPORT", "DST", "DPORT", "RULE");
}

unstir*:::rule-match, unstir*:::rule-no-match
/$$1 == "" || stringof(args[0]) == $$1/
{
	this->flow = args[3];
	this->family = this->flow->family != 0 ? this->flow->family : AF_INET;
	printf("%-12s %-3s %-8s %5d %-20s %5d %-20s %5d %s\n",
	    args[0], args[2] == UNSTIR_OUT ? "out" : "in", args[1], this->flow->protocol,
	    inet_ntop(this->family, this->flow->src), this->flow->src_port,
	    inet_ntop(this->family, this->flow->dst), this->flow->dst_port,
	    probename == "rule-match" ? copyinstr(arg4) : "default");
}
