/* run: -c "call close 0 , openat -100 /etc/passwd 0 , lseek 0 7 0 , getpriority" */
/* fds[] describes open files, and calls the others <none>. */
#pragma D option quiet

syscall::getpriority:entry
/pid == $target/
{
	printf("%s %s %s\n", fds[0].fi_name, fds[0].fi_dirname, fds[0].fi_pathname);
	printf("%d %d\n", fds[0].fi_offset, fds[0].fi_oflags & 3);
	printf("%s %s\n", fds[40].fi_name, fds[-1].fi_pathname);
}
