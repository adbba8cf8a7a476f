/* run: -ew */
/* panic() is refused by name. */
#pragma D option quiet

BEGIN { panic(); }
