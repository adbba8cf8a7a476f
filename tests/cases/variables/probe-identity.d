/* run: -c "fire 1" */
/* A clause on several probes knows which one fired. */
#pragma D option quiet

BEGIN, syscall::getpriority:, END
/probeprov == "dtrace" || pid == $target/
{
	printf("%s [%s] %s %d\n", probeprov, probefunc, probename, id <= 3 ? id : 0);
}
