#!/usr/sbin/dtrace -s
/*
 * The time from when threads go to sleep until they run again, by program and kernel stack. -c and
 * -p narrow it to a process tree.
 */
#pragma D option quiet

BEGIN
{
	printf("Tracing off-CPU time. Interrupt to stop.\n");
}

sched:::sleep
/$target == 0 || progenyof($target)/
{
	self->since = timestamp;
}

sched:::on-cpu
/self->since/
{
	@time[execname, stack()] = sum(timestamp - self->since);
	@sleeps[execname, stack()] = count();
	self->since = 0;
}

END
{
	normalize(@time, 1000);
	printa("\n%s%k  %@d us in %@d sleeps\n", @time, @sleeps);
}
