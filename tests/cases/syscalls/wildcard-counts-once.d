/* run: -c "call openat -100 /no/such/file 1" */
/* Under a wildcard, openat is not also counted as open. */
#pragma D option quiet

syscall::open*:return
/pid == $target && execname == "call" && errno == ENOENT && self->wanted/
{
	@ = count();
}
syscall::openat:entry /pid == $target/ { self->wanted = arg2 == O_WRONLY; }
END { printa("%@d\n", @); }
