/* run: -c "fire 3 2" */
/* Each thread has its own self->, which starts at zero. */
#pragma D option quiet

BEGIN { self->calls = 100; }
syscall::getpriority:entry /pid == $target/ { @[arg1] = max(++self->calls); }
END { printa("thread %d: %@d\n", @); }
