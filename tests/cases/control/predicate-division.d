/* A slash inside a predicate can still divide. */
#pragma D option quiet

BEGIN { n = 12; }
BEGIN /n / 4 == 3/ { printf("three\n"); }
BEGIN /(n / 5) / 2/ { printf("one\n"); }
BEGIN /n / 13/ { printf("zero\n"); }
BEGIN { exit(0) }
