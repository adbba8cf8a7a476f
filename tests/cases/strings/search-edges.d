/* Empty strings, and starting points outside the string. */
#pragma D option quiet

BEGIN
{
	s = "abcabc";
	printf("%d %d %d\n", index(s, ""), index("", "a"), index(s, "abcabcd"));
	printf("%d %d %d\n", index(s, "a", -5), index(s, "c", 5), index(s, "c", 60));
	printf("%d %d %d\n", rindex(s, ""), rindex(s, "a", 60), rindex(s, "c", 1));
	printf("[%s] [%s]\n", strstr(s, ""), strstr("aaab", "aab"));
	exit(0);
}
