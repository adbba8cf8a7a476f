/* stderr: divide-by-zero in action #2 */
/* stderr: (ID 1: dtrace:::BEGIN) */
/* The report and ERROR's arguments name the action. */
#pragma D option quiet

BEGIN { zero = 0; }
BEGIN { trace(1); trace(7 % zero); }
ERROR { printf("action %d fault %d\n", arg2, arg4); }
BEGIN { exit(0); }
