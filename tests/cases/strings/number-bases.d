/* lltostr marks octal and hexadecimal as C does, and strtoll reads any base. */
#pragma D option quiet

BEGIN
{
	n = 255;
	printf("%s %s %s %s\n", lltostr(n, 16), lltostr(n, 8), lltostr(n, 2), lltostr(n, 36));
	printf("%s\n", lltostr(-9223372036854775807LL - 1));
	printf("%d %d %d\n", strtoll("0xff", 16), strtoll("Zz", 36), strtoll("778", 8));
	printf("%d %d %d\n", strtoll("  +5"), strtoll("none"), strtoll("9223372036854775807"));
	exit(0);
}
