/* When quiet, trace() adds no padding. */
#pragma D option quiet

BEGIN { trace(-5); trace(" "); trace(1LL << 40); trace(" "); trace((uint8_t)200); exit(0); }
