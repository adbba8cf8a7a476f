/* What printa() has printed is not printed again at the end. */
#pragma D option quiet

BEGIN { @shown = sum(1); @left = sum(2); printa("shown %@d\n", @shown); exit(0); }
