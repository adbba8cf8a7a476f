/* An unknown option is an error, with the nearest name. */
#pragma D option quiet
#pragma D option bufsiz=1m

BEGIN { exit(0); }
