/* run: 10ms */
/* A macro argument expands inside a probe description. */
#pragma D option quiet

tick-$1 { printf("%s\n", probename); exit(0); }
