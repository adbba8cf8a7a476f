#!/usr/sbin/dtrace -s
/*
 * Prints each read and write of a block device or of NFS when it is done: who started it, where it
 * went, how long it took and which file it was for.
 *
 * Usage: iosnoop.d [-c COMMAND | -p PID]
 */

#pragma D option quiet
#pragma D option dynvarsize=16m

struct origin {
	uint64_t started;
	pid_t pid;
	char command[16];
};

struct origin origins[uintptr_t];
this struct origin origin;

BEGIN
{
	printf("%7s %-15s %-9s %1s %10s %8s %9s %5s %s\n",
	    "PID", "COMMAND", "DEVICE", "D", "BLOCK", "BYTES", "TIME(us)", "ERROR", "PATH");
}

io:::start
/$target == 0 || progenyof($target)/
{
	this->origin.started = timestamp;
	this->origin.pid = pid;
	this->origin.command = execname;
	origins[arg0] = this->origin;
}

io:::done
/(this->origin = origins[arg0]).started/
{
	origins[arg0] = 0;
	printf("%7d %-15s %-9s %1s %10d %8d %9d %5d %s\n",
	    this->origin.pid, this->origin.command, args[1]->dev_statname,
	    args[0]->b_flags & B_READ ? "R" : "W", args[0]->b_blkno, args[0]->b_bcount,
	    (timestamp - this->origin.started) / 1000, args[0]->b_error, args[2]->fi_pathname);
}
