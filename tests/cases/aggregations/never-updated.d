/* An aggregation that was never updated prints nothing, but a sum of zero does. */
#pragma D option quiet

BEGIN /pid == 0/ { @never = count(); @keyed[1] = max(1); }
BEGIN { @zero = sum(0); exit(0); }
