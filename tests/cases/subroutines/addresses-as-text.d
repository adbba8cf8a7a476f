/* IPv6 text shortens the longest run of zeros, as inet_ntop(3) does. */
#pragma D option quiet

BEGIN
{
	this->a = (uint16_t *)alloca(16);
	printf("%s\n", inet_ntoa6((in6_addr_t *)this->a));
	this->a[7] = htons(1);
	printf("%s\n", inet_ntop(AF_INET6, this->a));
	this->a[0] = htons(0x2001); this->a[1] = htons(0xdb8); this->a[3] = htons(0xa);
	printf("%s\n", inet_ntoa6((in6_addr_t *)this->a));
	printf("%s\n", inet_ntop(AF_INET, this->a));
	this->b = (uint16_t *)alloca(16);
	this->b[5] = 0xffff; this->b[6] = htons(0xc000); this->b[7] = htons(0x0201);
	printf("%s\n", inet_ntoa6((in6_addr_t *)this->b));
	exit(0);
}
