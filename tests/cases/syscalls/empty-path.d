/* run: -c "call openat -100 '' 0 7" */
/* An empty string in a process is no fault. */
#pragma D option quiet

syscall::openat:entry
/pid == $target && arg3 == 7/
{
	printf("[%s] %d [%s]\n", copyinstr(arg1), strlen(copyinstr(arg1)), strjoin(copyinstr(arg1), "x"));
}
