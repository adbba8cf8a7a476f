/* Storing to a member of a new element creates it, with the other members zero. */
#pragma D option quiet

struct stats { int calls; int64_t bytes; string last; };
struct stats by_name[string];
self struct stats mine;

BEGIN
{
	by_name["a"].calls++;
	by_name["a"].last = "first";
	by_name["b"] = by_name["a"];
	by_name["b"].bytes += 40;
	self->mine = by_name["b"];
	printf("%d %d %s\n", by_name["a"].calls, by_name["a"].bytes, by_name["a"].last);
	printf("%d %d %s\n", self->mine.calls, self->mine.bytes, self->mine.last);
	printf("%d [%s]\n", by_name["c"].calls, by_name["c"].last);
	exit(0);
}
