/* %Y and %T take nanoseconds since 1970. */
#pragma D option quiet

BEGIN { t = 1000000000 * 1000000000LL; printf("%Y\n%T\n", t, t); exit(0); }
