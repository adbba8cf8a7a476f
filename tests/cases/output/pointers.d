/* %p prints hexadecimal, and ? is the width of a pointer. */
#pragma D option quiet

BEGIN { printf("[%p] [%#p] [%?p]\n", (void *)0xabc, (void *)0xabc, (void *)0xabc); exit(0); }
