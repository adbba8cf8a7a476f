/* Branches nest, and may hold any statement. */
#pragma D option quiet

BEGIN
{
	n = 6;
	if (n % 2 == 0) {
		if (n % 3 == 0) {
			printf("both\n");
			n = 1;
		} else {
			printf("even\n");
		}
		printf("n is %d\n", n);
	}
	if (n > 1) {
		exit(9);
	}
	exit(0);
}
