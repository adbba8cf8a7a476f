/* run: -c "fire 400" */
/* rand() is never negative, and varies. */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { @[rand() % 4] = max(1); }
END { printa("%d\n", @); }
