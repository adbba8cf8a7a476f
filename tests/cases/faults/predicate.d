/* stderr: invalid address (0x0) in predicate */
/* A fault in a predicate skips the clause. */
#pragma D option quiet

BEGIN /0 == *(int *)NULL/ { printf("ran\n"); }
BEGIN { printf("went on\n"); exit(0); }
