/* Assigning a string copies it, and an argument keeps the value it had. */
#pragma D option quiet

BEGIN
{
	a = "one"; b = a; a = "two";
	printf("%s %s\n", a, b);
	a = strjoin(b, a); a = substr(a, 2);
	printf("%s\n", a);
	a = "three";
	exit(0);
}
