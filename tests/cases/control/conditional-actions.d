/* The arms of ?: may be actions or aggregations, and only the chosen one happens. */
#pragma D option quiet

BEGIN
{
	yes = 1; no = 0;
	yes ? printf("shown\n") : 1;
	no ? printf("hidden\n") : 1;
	no ? printf("first\n") : printf("second\n");
	yes ? @a = sum(4) : 1;
	no ? @a = sum(30) : 1;
	exit(0);
}
