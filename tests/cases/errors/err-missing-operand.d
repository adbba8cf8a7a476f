/* Without defaultargs, $1 must be given. */
#pragma D option quiet

BEGIN { trace($1); }
