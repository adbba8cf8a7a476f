/* run: -c "fire 1" */
/* pr_psargs, kept as a pointer, can be read in a later probe. */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { self->args = (char *)curpsinfo->pr_psargs; }
syscall::exit_group:entry /self->args/ { printf("%s\n", stringof(self->args)); }
