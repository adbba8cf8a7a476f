/* stderr: invalid address (0x8) */
/* A null kernel pointer faults; it does not read as zero. */
#pragma D option quiet

BEGIN { this->list = (struct list_head *)NULL; trace(this->list->prev); }
ERROR { printf("%d %d\n", arg4, arg5); }
BEGIN { exit(0); }
