/* basename and dirname follow POSIX. */
#pragma D option quiet

BEGIN
{
	printf("%s %s\n", dirname("/"), basename("/"));
	printf("%s %s\n", dirname(""), basename(""));
	printf("%s %s\n", dirname("a//b//"), basename("a//b//"));
	printf("%s %s\n", dirname(".."), basename(".."));
	printf("%s %s\n", cleanpath("/a/b/../../c"), cleanpath("a/./b//c"));
	printf("%s\n", cleanpath("/a/..b/.c"));
	exit(0);
}
