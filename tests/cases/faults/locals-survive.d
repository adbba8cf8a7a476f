/* stderr: divide-by-zero */
/* The clauses after a fault still see this->, and their own probe. */
#pragma D option quiet

BEGIN { this->n = 5; zero = 0; }
BEGIN { trace(1 / zero); }
ERROR { printf("%s\n", probename); }
BEGIN { printf("%d %s\n", this->n, probename); exit(0); }
