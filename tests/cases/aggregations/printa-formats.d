/* The width may stand on either side of the @, and keys may be left out. */
#pragma D option quiet

BEGIN
{
	@["k", 255] = sum(171);
	printa("[%5@d] [%@5d] [%@-5x] [%@05d]\n", @);
	printa("%@d for %s\n", @);
	printa("%-3s|%#x|%@u\n", @);
	exit(0);
}
