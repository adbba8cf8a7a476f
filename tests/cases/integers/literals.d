/* A literal's type is the first that holds it, as in C. */
#pragma D option quiet

BEGIN
{
	printf("%d %d %d %d\n", 0x1F, 017, 'A', '\n');
	printf("%d %d %d\n", sizeof (1), sizeof (2147483648), sizeof (0x80000000));
	printf("%d %d %d\n", sizeof (1L), sizeof (1U), sizeof (1ULL));
	printf("%d %d\n", -2147483648 < 0, -0x80000000 < 0);
	printf("%d %d %d\n", '\0', '\x41', '\101');
	exit(0);
}
