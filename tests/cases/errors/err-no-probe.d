/* A description must match some probe. */
#pragma D option quiet

syscall::no_such_call:entry { }
