/* run: -ew */
/* chill() is refused by name. */
#pragma D option quiet

BEGIN { chill(1); }
