/* stderr: index out of bounds */
/* An index outside a fixed array faults at either end. */
#pragma D option quiet

int cells[4];

BEGIN { past = 4; before = -1; }
BEGIN { cells[past] = 1; }
BEGIN { trace(cells[before]); }
ERROR { printf("%d %d\n", arg4, arg5); }
BEGIN { exit(0); }
