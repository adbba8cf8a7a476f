/* run: -x strsize=8 */
/* A string holds strsize - 1 characters. */
#pragma D option quiet

BEGIN
{
	s = strjoin("abcde", "fghij");
	printf("%s %d\n", s, strlen(s));
	printf("%d %s\n", s == strjoin("abcdefg", "z"), lltostr(1234567));
	exit(0);
}
