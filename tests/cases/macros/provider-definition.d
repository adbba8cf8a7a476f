/* A provider definition may stand in a script. */
#pragma D option quiet

provider shop {
	probe sale(int, char *);
};

BEGIN { printf("parsed\n"); exit(0); }
