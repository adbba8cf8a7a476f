/* The smallest integer divides like any other, and by -1 it wraps without a trap. */
#pragma D option quiet

int64_t least, minus; int narrow;

BEGIN { least = -9223372036854775807LL - 1; minus = -1; narrow = -2147483647 - 1; }

BEGIN
{
	printf("%d %d\n", least / 10, least % 10);
	printf("%d %d\n", least / minus, least % minus);
	printf("%d %d\n", narrow / 3, narrow % 3);
	exit(0);
}
