/* The default layout pads each key by its size, and breaks ties by key. */
#pragma D option quiet

BEGIN { @[2, 20LL] = count(); @[1, 30LL] = count(); @[1, -10LL] = count(); exit(0); }
