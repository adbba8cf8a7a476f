/* The factor may be computed, and a second normalize() replaces the first. */
#pragma D option quiet

BEGIN { @ = sum(1200); by = 3; exit(0); }
END { normalize(@, by * 2); printa("%@d\n", @); normalize(@, 100); printa("%@d\n", @); }
