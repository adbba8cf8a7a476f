/* Floating-point values cannot be computed, but those in memory can be printed. */
#pragma D option quiet

BEGIN
{
	this->bits = (uint64_t *)alloca(8);
	*this->bits = 0x4029000000000000;
	printf("%f %.2e %g\n", *(double *)this->bits, *(double *)this->bits, *(double *)this->bits);
	exit(0);
}
