/* stderr: invalid address */
/* So does one that is reached from curthread; vfork_done is set only during vfork. */
#pragma D option quiet

BEGIN { trace(curthread->vfork_done->done); }
ERROR { printf("%d\n", arg4); }
BEGIN { exit(0); }
