/* After clear(), min and max start afresh. */
#pragma D option quiet

BEGIN { @low = min(1); @high = max(100); }
tick-10ms /step == 1/ { clear(@low); clear(@high); }
tick-10ms /step == 60/ { @low = min(50); @high = max(-50); exit(0); }
tick-10ms { step++; }
END { printa("%@d\n", @low); printa("%@d\n", @high); }
