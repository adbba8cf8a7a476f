/* A negative index counts from the end, and a negative length leaves that many off. */
#pragma D option quiet

BEGIN
{
	s = "coconut";
	printf("[%s] [%s] [%s]\n", substr(s, 0), substr(s, 7), substr(s, 2, 0));
	printf("[%s] [%s] [%s]\n", substr(s, -3, 2), substr(s, -4, -1), substr(s, 3, -9));
	printf("[%s] [%s]\n", substr(s, -20), substr("", 0, 1));
	exit(0);
}
