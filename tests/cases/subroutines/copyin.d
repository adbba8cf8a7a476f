/* run: -c "call write -1 marmalade 6" */
/* Copies from user memory take run-time lengths, and can be written to. */
#pragma D option quiet

syscall::write:entry
/pid == $target/
{
	printf("%s %s [%s]\n", copyinstr(arg1), copyinstr(arg1, arg2), copyinstr(arg1, 0));
	this->copy = (char *)copyin(arg1, arg2 + 1);
	this->copy[arg2 - 2] = '\0';
	printf("%s %c\n", stringof(this->copy), this->copy[5]);
	this->room = (char *)alloca(8);
	copyinto(arg1 + 5, 4, this->room);
	printf("%s\n", stringof(this->room));
}
