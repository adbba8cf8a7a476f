/* Walking Solaris's thread structure gets a pointer to what replaces it. */
#pragma D option quiet

BEGIN { trace(curthread->t_procp); }
