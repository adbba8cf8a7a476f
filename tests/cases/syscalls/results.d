/* run: -c "call close 99 , umask 023 , umask 0" */
/* A failed call returns -1 and sets errno; one that succeeds clears it. */
#pragma D option quiet

syscall::close:entry /pid == $target && arg0 == 99/ { self->started = 1; }
syscall::close:return /self->started/ { printf("%d %d %d\n", arg0, arg1, errno == EBADF); }
syscall::umask:return /self->started && self->calls++/ { printf("%o %o %d\n", arg0, arg1, errno); }
