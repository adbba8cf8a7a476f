/* Values past the highest magnitude share one row. */
#pragma D option quiet

BEGIN { @ = llquantize(95, 10, 0, 1, 10); @ = llquantize(100000, 10, 0, 1, 10); exit(0); }
