/* A constant condition drops the other arm before types are checked. */
#pragma D option quiet

inline int BY_NAME = 0;

BEGIN
{
	BY_NAME ? @a["name", 1] = count() : 1;
	!BY_NAME ? @a[5] = count() : 1;
	printa("%d %@d\n", @a);
	exit(0);
}
