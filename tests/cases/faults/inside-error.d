/* stderr: divide-by-zero */
/* A fault in ERROR does not fire it again. */
#pragma D option quiet

BEGIN { zero = 0; }
BEGIN { trace(1 / zero); }
ERROR { fired++; trace(1 / zero); }
BEGIN { printf("%d\n", fired); exit(0); }
