#!/usr/sbin/dtrace -s
/* How long runnable threads wait for a CPU. -c and -p narrow it to a process tree. */
#pragma D option quiet

uint64_t queued[uintptr_t];

BEGIN
{
	printf("Tracing run-queue latency. Interrupt to stop.\n");
}

/* If the end of a wait went unseen, it must not count towards the next. */
sched:::sleep,
sched:::preempt
{
	queued[curlwpsinfo->pr_addr] = 0;
}

/* A thread that is moved to another CPU's queue is enqueued again, but its wait goes on. */
sched:::enqueue
/($target == 0 || progenyof($target, args[0]->pr_addr)) && !queued[args[0]->pr_addr]/
{
	queued[args[0]->pr_addr] = timestamp;
}

sched:::off-cpu
/this->since = queued[args[0]->pr_addr]/
{
	@["microseconds"] = quantize((timestamp - this->since) / 1000);
	queued[args[0]->pr_addr] = 0;
}
