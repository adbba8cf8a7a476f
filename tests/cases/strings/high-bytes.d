/* Bytes compare as unsigned, and UTF-8 passes through. */
#pragma D option quiet

BEGIN
{
	s = "é";
	printf("%s %d %d %s\n", s, strlen(s), s > "z", toupper(strjoin(s, "a")));
	exit(0);
}
