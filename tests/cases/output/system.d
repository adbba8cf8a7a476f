/* run: -w */
/* A command's output takes its place among the records. */
#pragma D option quiet

BEGIN { printf("before\n"); system("echo %d", 6 * 7); printf("after\n"); exit(0); }
