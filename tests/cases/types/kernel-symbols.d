/* needs: guest */
/* A backquote names a kernel variable. */
#pragma D option quiet

BEGIN
{
	printf("%s\n", substr(stringof(((struct task_struct *)&`init_task)->comm), 0, 7));
	printf("%d\n", *(uint64_t *)&`jiffies_64 > 0);
	exit(0);
}
