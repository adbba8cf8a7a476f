/* Sizes take suffixes, and rates take units. */
#pragma D option quiet
#pragma D option bufsize=1m
#pragma D option aggsize=512K
#pragma D option dynvarsize=2M
#pragma D option strsize=1k
#pragma D option switchrate=10hz

BEGIN { printf("%d\n", sizeof (string)); exit(0); }
