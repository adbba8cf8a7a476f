/* A third argument says how much of the memory to show. */
#pragma D option quiet

BEGIN
{
	this->p = (uint64_t *)alloca(64);
	this->p[0] = htonll(0x3031323334353637); this->p[1] = htonll(0x3839616263646566);
	used = 16;
	tracemem(this->p, 64, used);
	exit(0);
}
