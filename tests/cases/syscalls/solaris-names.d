/* run: -c "sh -c 'exit 5'" */
/* Solaris names stand for their Linux twins. */
#pragma D option quiet

syscall::exece:return /pid == $target/ { printf("started %s\n", execname); }
syscall::rexit:entry /pid == $target/ { printf("leaving with %d\n", arg0); }
