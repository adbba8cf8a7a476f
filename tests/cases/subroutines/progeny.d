/* run: -c "sh -c 'sh -c \"fire 1; exit\"; exit'" */
/* progenyof is true for the process itself and for each of its ancestors. */
#pragma D option quiet

syscall::getpriority:entry
/progenyof($target)/
{
	printf("%d %d\n", pid != $target, ppid != $target);
	printf("%d %d %d %d\n", progenyof(pid), progenyof(ppid), progenyof($pid), progenyof(2147483647));
}
