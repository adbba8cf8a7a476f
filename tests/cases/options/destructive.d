/* The pragma stands for -w. */
#pragma D option quiet
#pragma D option destructive

BEGIN { system("echo allowed"); exit(0); }
