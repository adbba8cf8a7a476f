#!/usr/sbin/dtrace -s
/*
 * Counts system calls and adds up their time, elapsed and on a CPU, until Ctrl-C. With -c or -p,
 * only in that process tree.
 */
#pragma D option quiet

inline int is_watched = $target ? progenyof($target) : pid != $pid;

syscall:::entry
/is_watched/
{
	self->started = timestamp;
	self->cpu_started = vtimestamp;
}

syscall:::return
/self->started/
{
	@on_cpu[probefunc] = sum(vtimestamp - self->cpu_started);
	@elapsed[probefunc] = sum(timestamp - self->started);
	@longest[probefunc] = max(timestamp - self->started);
	@calls[probefunc] = count();
	self->started = 0;
	self->cpu_started = 0;
}

END
{
	normalize(@elapsed, 1000);
	normalize(@longest, 1000);
	normalize(@on_cpu, 1000);
	printf("%-24s %14s %14s %14s %10s\n", "SYSCALL", "ELAPSED_US", "LONGEST_US", "CPU_US", "CALLS");
	printa("%-24s %@14d %@14d %@14d %@10d\n", @elapsed, @longest, @on_cpu, @calls);
}
