/* An inline with parameters is used like an array, and a constant one serves as a bound. */
#pragma D option quiet

inline int square[int n] = n * n;
inline string sign[int n, string zero] = n < 0 ? "minus" : n ? "plus" : zero;
inline int TOP = 2 * 10;

BEGIN
{
	n = 7;
	printf("%d %d\n", square[n + 1], square[square[2]]);
	printf("%s %s\n", sign[-n, "none"], sign[n - 7, "none"]);
	@ = lquantize(25, 0, TOP, TOP / 2);
	exit(0);
}
