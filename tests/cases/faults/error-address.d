/* stderr: invalid address (0x48) */
/* A bad kernel address is fault 1, and arg5 is the address. */
#pragma D option quiet

BEGIN
{
	this->p = (long *)0x48;
	printf("%d\n", *this->p);
}

ERROR
{
	printf("fault %d address %#x\n", arg4, arg5);
}

BEGIN
{
	exit(0);
}
