/* run: -c "call getpriority 71 72" */
/* uregs[] holds the registers with which the thread entered the kernel. */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { printf("%d %d\n", uregs[R_RDI], uregs[R_RSI]); }
