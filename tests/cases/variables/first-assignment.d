/* The first assignment gives a variable its type. */
#pragma D option quiet

BEGIN
{
	narrow = (char)1; wide = 1LL; self->word = 1U; this->text = "a";
	narrow = 0x1ff; self->word = -1;
	printf("%d %d %d\n", sizeof (narrow), sizeof (wide), sizeof (self->word));
	printf("%d %u %s\n", narrow, self->word, this->text);
	exit(0);
}
