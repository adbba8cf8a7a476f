/* stderr: divide-by-zero */
/* Dividing by zero abandons that clause and its output, fires ERROR, and goes on. */
#pragma D option quiet

BEGIN
{
	guests = 0;
	stage = 1;
}

BEGIN
{
	printf("never shown\n");
	stage = 2;
	share = 90 / guests;
	stage = 3;
}

ERROR
{
	kind = arg4;
	seen = stage;
}

BEGIN
{
	printf("fault %d at stage %d\n", kind, seen);
	printf("carried on at stage %d\n", stage);
	exit(0);
}
