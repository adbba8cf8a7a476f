/* With zdefs, a description may match nothing. */
#pragma D option quiet
#pragma D option zdefs

syscall::no_such_call:entry, BEGIN { printf("%s\n", probename); exit(0); }
