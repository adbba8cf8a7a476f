/* link_ntop writes an Ethernet address, whose hardware type is 1. */
#pragma D option quiet

BEGIN
{
	this->a = (uint64_t *)alloca(8);
	*this->a = htonll(0x12345e6789ab0000);
	printf("%s\n", link_ntop(1, this->a));
	exit(0);
}
