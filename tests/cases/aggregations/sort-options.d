/* Rows sort by a chosen aggregation or key, in either direction. */
#pragma D option quiet

BEGIN
{
	@a["x", 3] = sum(1); @a["y", 1] = sum(2); @a["z", 2] = sum(3);
	@b["x", 3] = sum(20); @b["y", 1] = sum(30); @b["z", 2] = sum(10);
	printa("%s%d:%@d,%@d ", @a, @b); printf("\n");
	setopt("aggsortpos", "1");
	printa("%s%d:%@d,%@d ", @a, @b); printf("\n");
	setopt("aggsortkey"); setopt("aggsortkeypos", "1");
	printa("%s%d:%@d,%@d ", @a, @b); printf("\n");
	setopt("aggsortrev");
	printa("%s%d:%@d,%@d ", @a, @b); printf("\n");
	exit(0);
}
