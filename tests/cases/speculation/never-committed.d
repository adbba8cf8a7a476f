/* What is still held when tracing ends is not printed. */
#pragma D option quiet

BEGIN { speculate(speculation()); printf("held\n"); }
BEGIN { printf("plain\n"); exit(0); }
