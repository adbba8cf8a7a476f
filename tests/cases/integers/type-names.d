/* The type names that old scripts use are predefined. */
#pragma D option quiet

BEGIN
{
	printf("%d %d %d %d\n", sizeof (hrtime_t), sizeof (caddr_t), sizeof (ipaddr_t), sizeof (in6_addr_t));
	printf("%d %d %d %d\n", sizeof (uchar_t), sizeof (ushort_t), sizeof (uint_t), sizeof (ulong_t));
	printf("%d %d %d %d\n", sizeof (size_t), sizeof (uintptr_t), sizeof (pid_t), sizeof (off_t));
	printf("%d %d %d\n", (ssize_t)-1 < 0, (size_t)-1 < 0, sizeof (string));
	exit(0);
}
