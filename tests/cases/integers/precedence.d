/* ^^ binds between && and ||; all else is as in C. */
#pragma D option quiet

BEGIN { one = 1; zero = 0; }

BEGIN
{
	printf("%d %d\n", one ^^ one && zero, one || one ^^ one);
	printf("%d %d %d\n", 2 + one * 3, one | 2 ^ 3 & 6, 6 & one == 0);
	printf("%d %d\n", 20 - one - 4, zero ? 1 : one ? 2 : 3);
	a = b = one + 4;
	printf("%d %d\n", a, b);
	exit(0);
}
