/* run: -c "sh -c 'exec uname >/dev/null'" */
/* The kernel's own name for a call is accepted; probefunc is the name that strace uses. */
#pragma D option quiet

syscall::newuname:entry /pid == $target/ { @[probefunc] = max(1); }
END { printa("%s\n", @); }
