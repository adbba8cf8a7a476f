/* Flags combine as in C. */
#pragma D option quiet

BEGIN
{
	printf("[% d] [%+d] [%-+5d] [%+05d] [%8.3d]\n", 7, -7, 7, 7, -7);
	printf("[%#x] [%#o] [%#06x] [%#X] [%.0d]\n", 0, 0, 255, 255, 0);
	printf("[%*d] [%.*d] [%*.*s]\n", -4, 1, 3, 2, 4, 2, "abc");
	printf("[%hx] [%lx] [%llx]\n", (short)-1, -1L, 1LL << 63);
	printf("[%u] [%d]\n", (unsigned char)200, (signed char)-56);
	exit(0);
}
