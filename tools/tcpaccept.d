#!/usr/sbin/dtrace -s
/*
 * tcpaccept.d [PORT]: each TCP connection that a process accepts, on any port or this one.
 *
 * QUEUED is how long it waited after its handshake, or "-" if that was before tracing began.
 */
#pragma D option quiet
#pragma D option defaultargs

uint64_t established[uint64_t];

BEGIN
{
	printf("%-7s %-16s %-15s %-5s %-15s %-5s %10s\n",
	    "PID", "COMMAND", "LADDR", "LPORT", "RADDR", "RPORT", "QUEUED(us)");
}

tcp:::accept-established
/$1 == 0 || args[3]->tcps_lport == $1/
{
	established[args[1]->cs_cid] = timestamp;
}

tcp:::state-change
/args[3]->tcps_state == TCP_STATE_CLOSED/
{
	established[args[1]->cs_cid] = 0;
}

/* The handshake ends before any process has the connection, so only the call can name one. */
syscall::accept:return, syscall::accept4:return
/arg0 >= 0 && ($target == 0 || progenyof($target)) && (this->file = getf(arg0)) != NULL/
{
	this->socket = ((struct socket *)this->file->private_data)->sk;
	this->family = this->socket->__sk_common.skc_family;
	this->port = (this->family == AF_INET || this->family == AF_INET6) &&
	    this->socket->sk_protocol == IPPROTO_TCP ?
	    ntohs(((struct inet_sock *)this->socket)->inet_sport) : 0;
}

syscall::accept:return, syscall::accept4:return
/this->port != 0 && ($1 == 0 || this->port == $1)/
{
	this->since = established[(uint64_t)this->socket];
	established[(uint64_t)this->socket] = 0;
	printf("%-7d %-16s %-15s %-5d %-15s %-5d %10s\n", pid, execname,
	    xlate <conninfo_t> (this->socket).ci_local, this->port,
	    xlate <conninfo_t> (this->socket).ci_remote, ntohs(this->socket->__sk_common.skc_dport),
	    this->since ? lltostr((timestamp - this->since) / 1000) : "-");
}
