#!/usr/sbin/dtrace -s
/*
 * tcpconnect.d [PORT]: each outgoing TCP connection, to any port or this one, as its attempt ends.
 *
 * RESULT is "connected", "refused", or "failed" for a time-out, an unreachable host or a program
 * that gave up.
 */
#pragma D option quiet
#pragma D option defaultargs

struct attempt {
	uint64_t began;
	pid_t process;
	int was_refused;
	char command[16];
};

struct attempt attempts[uint64_t];

BEGIN
{
	printf("%-7s %-16s %-15s %-5s %-15s %-5s %9s %s\n",
	    "PID", "COMMAND", "LADDR", "LPORT", "RADDR", "RPORT", "TIME(us)", "RESULT");
}

/* Unlike connect-request, this always fires in the process that connects. */
tcp:::state-change
/args[3]->tcps_state == TCP_STATE_SYN_SENT && ($1 == 0 || args[3]->tcps_rport == $1) &&
    ($target == 0 || progenyof($target))/
{
	attempts[args[1]->cs_cid].began = timestamp;
	attempts[args[1]->cs_cid].process = pid;
	attempts[args[1]->cs_cid].command = curthread->comm;
}

tcp:::connect-refused
/attempts[args[1]->cs_cid].began/
{
	attempts[args[1]->cs_cid].was_refused = 1;
}

tcp:::state-change
/args[5]->tcps_state == TCP_STATE_SYN_SENT && attempts[args[1]->cs_cid].began/
{
	this->attempt = attempts[args[1]->cs_cid];
	attempts[args[1]->cs_cid] = 0;
	printf("%-7d %-16s %-15s %-5d %-15s %-5d %9d %s\n", this->attempt.process,
	    this->attempt.command, args[3]->tcps_laddr, args[3]->tcps_lport, args[3]->tcps_raddr,
	    args[3]->tcps_rport, (timestamp - this->attempt.began) / 1000,
	    args[3]->tcps_state != TCP_STATE_CLOSED ? "connected" :
	    this->attempt.was_refused ? "refused" : "failed");
}
