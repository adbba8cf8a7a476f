/* A key is converted to the array's key type, and arrays do not share elements. */
#pragma D option quiet

int small[uint8_t]; int other[uint8_t];

BEGIN
{
	small[1] = 5; small[257] += 1; other[1] = 9; self->small[1] = 3;
	printf("%d %d %d\n", small[1], other[1], self->small[1]);
	exit(0);
}
