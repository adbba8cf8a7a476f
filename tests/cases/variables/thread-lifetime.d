/* self-> lasts from BEGIN to END. */
#pragma D option quiet

BEGIN { self->n = 9; self->table["k"] = "v"; exit(0); }
END { printf("%d %s\n", self->n, self->table["k"]); }
