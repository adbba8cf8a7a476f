#!/usr/sbin/dtrace -s
/* Counts the system calls that fail, until Ctrl-C. With -c or -p, only in that process tree. */
#pragma D option quiet

inline int is_watched = $target ? progenyof($target) : pid != $pid;

syscall:::return
/errno && is_watched/
{
	@failures[execname, probefunc, errno_name[errno]] = count();
}

END
{
	printf("%-16s %-24s %-16s %10s\n", "COMMAND", "SYSCALL", "ERROR", "COUNT");
	printa("%-16S %-24s %-16s %@10d\n", @failures);
}
