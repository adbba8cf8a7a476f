#!/usr/sbin/dtrace -s
/* Each program that starts, with its arguments. -c and -p narrow it to a process tree. */
#pragma D option quiet

BEGIN
{
	printf("%6s %7s %7s %s\n", "UID", "PID", "PPID", "ARGS");
}

proc:::exec-success
/$target == 0 || progenyof($target)/
{
	printf("%6d %7d %7d %s\n", uid, pid, ppid, curpsinfo->pr_psargs);
}
