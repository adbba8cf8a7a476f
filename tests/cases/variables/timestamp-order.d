/* Time does not run backwards between clauses that record and those that do not. */
#pragma D option quiet

BEGIN { printf("first\n"); }
BEGIN { self->start = timestamp; }
BEGIN { printf("%d\n", timestamp >= self->start); exit(0); }
