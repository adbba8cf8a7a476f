/* run: -c "call sendto -1 2 3 4 5 6" */
/* All six arguments arrive, raw and typed. */
#pragma D option quiet

syscall::sendto:entry
/pid == $target/
{
	printf("%d %d %d %d %d %d\n", (int)arg0, arg1, arg2, arg3, arg4, arg5);
	printf("%d %d %d\n", args[0] == -1 || args[0] == 0xffffffff, args[2], args[5]);
}
