/* stderr: divide-by-zero */
/* An ERROR clause may use every kind of variable. */
#pragma D option quiet

BEGIN { zero = 0; this->stage = 7; }
BEGIN { trace(1 / zero); }
ERROR { seen["fault", arg4] = this->stage; self->count[arg4]++; @[probename] = count(); }
BEGIN { printf("%d %d\n", seen["fault", 4], self->count[4]); printa("%s %@d\n", @); exit(0); }
