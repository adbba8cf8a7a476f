#!/usr/sbin/dtrace -s
/* Shows each file that is opened, and the outcome. With -c or -p, only in that process tree. */
#pragma D option quiet
#pragma D option strsize=1024

inline int is_watched = $target ? progenyof($target) : pid != $pid;

BEGIN
{
	printf("%7s %-16s %4s %-12s %s\n", "PID", "COMMAND", "FD", "ERROR", "PATH");
}

/* The path is read at return, when its page is sure to be in memory. */
syscall::open:entry, syscall::creat:entry
/is_watched/
{
	self->path = arg0;
}

syscall::openat:entry, syscall::openat2:entry
/is_watched/
{
	self->path = arg1;
}

syscall::open:return, syscall::creat:return, syscall::openat:return, syscall::openat2:return
/self->path/
{
	this->path = self->path;
	self->path = 0;
	printf("%7d %-16S %4d %-12s %S\n", pid, execname, arg0, errno ? errno_name[errno] : "-",
	    errno == EFAULT ? "<bad address>" : copyinstr(this->path));
}
