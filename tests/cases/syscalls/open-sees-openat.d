/* run: -c "call openat -100 /no/such/file 1" */
/* A script that names open sees openat, once, with the arguments where open has them. */
#pragma D option quiet

syscall::open:entry, syscall::open64:entry
/pid == $target && arg1 == O_WRONLY/
{
	printf("%s\n", copyinstr(arg0));
}
