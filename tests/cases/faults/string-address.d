/* stderr: invalid address (0x20) */
/* A string at a bad kernel address faults. */
#pragma D option quiet

BEGIN { printf("%s\n", stringof((char *)0x20)); }
ERROR { printf("%d\n", arg4); }
BEGIN { exit(0); }
