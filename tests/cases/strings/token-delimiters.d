/* strtok goes on after the old delimiter when it is given new ones, as in C. */
#pragma D option quiet

BEGIN
{
	printf("%s\n", strtok("key=a b;rest", "="));
	printf("%s\n", strtok(NULL, ";"));
	printf("%s\n", strtok(NULL, ";"));
	printf("%d\n", strtok(";;;", ";") == NULL);
	exit(0);
}
