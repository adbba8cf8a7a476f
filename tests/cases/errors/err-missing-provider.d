/* depends_on is checked. */
#pragma D option quiet
#pragma D depends_on provider unheard

BEGIN { exit(0); }
