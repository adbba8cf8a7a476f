/* A scope with no type declares an int, as in old C. */
#pragma D option quiet

self depth;
this low, high;
self seen[string];

BEGIN
{
	self->depth = 1;
	this->high = 2;
	self->seen["a"] = 3;
	printf("%d %d %d\n", self->depth, this->low + this->high, self->seen["a"]);
	printf("%d\n", sizeof(self->depth));
	exit(0);
}
