/* run: pid */
/* An operand that looks like a name is one. */
#pragma D option quiet

BEGIN { printf("%d %s\n", $1 == $pid, $$1); exit(0); }
