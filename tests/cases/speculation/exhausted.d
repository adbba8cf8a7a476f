/* stderr: 1 failed speculation */
/* When no buffer is free speculation() gives 0, which is safe to use. */
#pragma D option quiet

BEGIN { first = speculation(); second = speculation(); printf("%d %d\n", first != 0, second); }
BEGIN { speculate(second); printf("lost\n"); }
BEGIN { commit(second); }
BEGIN { exit(0); }
