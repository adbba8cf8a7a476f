/* Named constants have the values of x86-64 Linux. */
#pragma D option quiet

BEGIN
{
	printf("%d %d %d %d\n", EPERM, ENOENT, EAGAIN, ECONNREFUSED);
	printf("%d %d %d %d\n", SIGINT, SIGKILL, SIGUSR1, SIGCHLD);
	printf("%o %o %o %o\n", O_RDONLY, O_WRONLY, O_CREAT, O_APPEND);
	printf("%d %d %d %d\n", AF_INET, AF_INET6, IPPROTO_TCP, IPPROTO_UDP);
	printf("%d %d %d %d %d\n", CLD_EXITED, CLD_KILLED, TH_SYN, TH_ACK, NULL);
	exit(0);
}
