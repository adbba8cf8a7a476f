/* Values past 32 bits find their rows. */
#pragma D option quiet

BEGIN { v = 1LL << 40; @ = quantize(v - 1); @ = quantize(v); exit(0); }
