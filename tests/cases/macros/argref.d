/* run: 1 2 3 */
/* With argref, operands may go unused. */
#pragma D option quiet
#pragma D option argref

BEGIN { printf("%d\n", $2); exit(0); }
