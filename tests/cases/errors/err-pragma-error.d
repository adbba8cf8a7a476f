/* A script can refuse to compile. */
#pragma D option quiet
#pragma D error this script needs editing

BEGIN { exit(0); }
