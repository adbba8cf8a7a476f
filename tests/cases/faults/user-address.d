/* run: -c "call write -1 0x10 4" */
/* stderr: invalid address (0x10) */
/* Each way of copying from user memory checks the address. */
#pragma D option quiet

syscall::write:entry /pid == $target/ { trace(copyinstr(arg1)); }
syscall::write:entry /pid == $target/ { trace(*(int *)copyin(arg1, 4)); }
syscall::write:entry /pid == $target/ { copyinto(arg1, 4, alloca(4)); }
ERROR { printf("%d %#x\n", arg4, arg5); }
