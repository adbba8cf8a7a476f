/* A clause whose speculate() is not reached records as usual. */
#pragma D option quiet

BEGIN { spec = speculation(); yes = 1; no = 0; }
BEGIN { if (yes) { speculate(spec); } printf("held\n"); }
BEGIN { if (no) { speculate(spec); printf("never\n"); } else { printf("direct\n"); } }
BEGIN { discard(spec); }
BEGIN { exit(0); }
