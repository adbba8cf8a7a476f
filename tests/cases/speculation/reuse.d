/* run: -c "fire 6" */
/* A buffer is free again, and empty, after commit() or discard(). */
#pragma D option quiet

syscall::getpriority:entry /pid == $target/ { self->spec = speculation(); self->n = arg0; }
syscall::getpriority:entry /self->spec/ { speculate(self->spec); printf("call %d\n", arg0); }
syscall::getpriority:return /self->spec && self->n % 2/ { commit(self->spec); }
syscall::getpriority:return /self->spec && !(self->n % 2)/ { discard(self->spec); }
