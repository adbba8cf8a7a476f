/* All 64 bits of a predicate count. */
#pragma D option quiet

BEGIN { high = 1LL << 40; }
BEGIN /high/ { printf("%d %d %d\n", !high, high && 1, high ? 1 : 0); }
BEGIN { exit(0); }
