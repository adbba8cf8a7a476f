/* Structures whose strings are equal are one key, whatever those strings held before. */
#pragma D option quiet

struct named { string name; } a, b;
int seen[struct named];

BEGIN
{
	a.name = "a name that is longer than a word";
	a.name = "short";
	a.name = a.name;
	b.name = "short";
	seen[a] = 7;
	printf("%s %d\n", a.name, seen[b]);
	exit(0);
}
