/* The kernel's dev_t has 20 bits of minor number. */
#pragma D option quiet

BEGIN { device = 259 << 20 | 7; printf("%d %d\n", getmajor(device), getminor(device)); exit(0); }
