/* Subroutines for illumos's STREAMS are refused by name. */
#pragma D option quiet

BEGIN { trace(msgdsize(NULL)); }
