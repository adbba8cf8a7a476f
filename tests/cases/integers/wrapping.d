/* A store keeps the bits that fit, and arithmetic wraps at the operands' width. */
#pragma D option quiet

uint8_t byte; int8_t tiny; uint32_t word; int16_t half;

BEGIN { byte = 255; tiny = 127; word = 0xffffffff; half = -32768; }

BEGIN
{
	byte++; tiny++; half--;
	printf("%d %d %d\n", byte, tiny, half);
	printf("%u %u\n", word + 2, word + 2ULL);
	printf("%u %d\n", word * word, byte = 300);
	exit(0);
}
