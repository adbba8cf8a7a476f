/* run: -c "fire 1000" */
/* status: 3 */
/* After exit() only END fires. */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { @ = count(); }
syscall::getpriority:entry /pid == $target && arg0 == 4/ { exit(3); }
END { printa("%@d\n", @); }
