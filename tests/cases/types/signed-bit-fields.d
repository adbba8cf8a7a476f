/* Bit-fields are packed as in C, and signed ones extend their sign. */
#pragma D option quiet

struct packed { int low:4; unsigned int mid:4; int64_t high:40; char last; };
struct packed p;

BEGIN
{
	p.low = 13; p.mid = 13; p.high = -2; p.last = 'z';
	printf("%d %d %d %c\n", p.low, p.mid, p.high, p.last);
	p.mid += 4;
	printf("%d %d %d\n", p.mid, sizeof (p), offsetof(struct packed, last));
	exit(0);
}
