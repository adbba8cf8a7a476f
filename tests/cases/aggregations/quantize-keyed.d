/* Each key has its own histogram, under its name. */
#pragma D option quiet

BEGIN
{
	@["small"] = quantize(2);
	@["large"] = quantize(1023);
	@["large"] = quantize(1024, 3);
	exit(0);
}
