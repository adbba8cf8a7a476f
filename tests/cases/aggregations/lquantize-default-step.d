/* The step is 1 unless it is given. */
#pragma D option quiet

BEGIN { @ = lquantize(3, 0, 10); @ = lquantize(5, 0, 10); exit(0); }
