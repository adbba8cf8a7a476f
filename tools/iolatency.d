#!/usr/sbin/dtrace -s
/*
 * Shows how long reads and writes take, as a histogram for each device and direction. NFS counts as
 * one device.
 *
 * Usage: iolatency.d [-c COMMAND | -p PID]
 */

#pragma D option quiet
#pragma D option dynvarsize=16m

BEGIN
{
	printf("Timing I/O. Press Ctrl-C to end.\n");
}

io:::start
/$target == 0 || progenyof($target)/
{
	started[arg0] = timestamp;
}

io:::done
/this->started = started[arg0]/
{
	started[arg0] = 0;
	@latency[args[1]->dev_statname, args[0]->b_flags & B_READ ? "reads" : "writes"] =
	    quantize((timestamp - this->started) / 1000);
}

END
{
	printa("\n%s %s, in microseconds:%@d", @latency);
}
