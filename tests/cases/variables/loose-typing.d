/* Old scripts read an array before assigning it, start with ++, and treat strings like pointers. */
#pragma D option quiet

BEGIN /seen["x"] == 0/ { hits++; self->depth++; }
BEGIN { seen["x"] = 1; self->name = "set"; }
BEGIN /self->name != NULL/ { printf("%s\n", self->name); self->name = 0; }
BEGIN /self->name == NULL/ { printf("%d %d %d [%s]\n", hits, self->depth, seen["x"], self->name); }
BEGIN { exit(0); }
