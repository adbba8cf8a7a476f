/* stderr: out of scratch space */
/* Asking for too much scratch space faults, and the next clause has it all again. */
#pragma D option quiet

BEGIN { size = 1LL << 40; }
BEGIN { this->p = alloca(size); }
ERROR { printf("%d\n", arg4); }
BEGIN { printf("%d\n", *(int *)alloca(4)); exit(0); }
