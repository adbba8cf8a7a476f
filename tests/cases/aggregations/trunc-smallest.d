/* A negative count keeps the smallest rows; one past the end keeps all. */
#pragma D option quiet

BEGIN { @[1] = sum(30); @[2] = sum(10); @[3] = sum(20); exit(0); }
END { trunc(@, 9); printa("%d", @); trunc(@, -2); printa(" %d", @); }
