/* run: -x strsize=8192 */
/* Long strings work in variables, keys and comparisons. */
#pragma D option quiet

BEGIN
{
	s = "0123456789abcdef";
	s = strjoin(s, s); s = strjoin(s, s); s = strjoin(s, s); s = strjoin(s, s);
	s = strjoin(s, s); s = strjoin(s, s); s = strjoin(s, s); s = strjoin(s, s);
	self->s = strjoin(s, "!");
	table[self->s] = 1;
	printf("%d %d %d\n", strlen(self->s), index(self->s, "f!"), s < self->s);
	printf("%d %d %s\n", table[strjoin(s, "!")], table[strjoin(s, "?")], substr(self->s, -4));
	exit(0);
}
