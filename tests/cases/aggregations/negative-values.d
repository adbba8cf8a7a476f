/* avg rounds toward zero; stddev takes values whose squares pass 64 bits. */
#pragma D option quiet

BEGIN
{
	@a = avg(-7); @a = avg(-2);
	@s = stddev(-5000000000); @s = stddev(5000000000);
	@one = stddev(9);
	@low = min(9223372036854775807);
	@high = max(-9223372036854775807 - 1);
	printa("%@d\n", @a); printa("%@d\n", @s); printa("%@d\n", @one);
	printa("%@d\n", @low); printa("%@d\n", @high);
	exit(0);
}
