/* run: -x cleanrate=50hz -x statusrate=1s -x bufresize=manual -x jstackstrsize=1k */
/* Options that mean nothing on Linux are accepted. */
#pragma D option quiet
#pragma D option aggrate=10ms
#pragma D option evaltime=main

BEGIN { printf("accepted\n"); exit(0); }
