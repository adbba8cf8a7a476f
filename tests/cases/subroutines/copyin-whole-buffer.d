/* run: -c "dd if=/dev/zero of=/dev/null bs=16000 count=1 conv=swab status=none" */
/* A whole read buffer fits in scratch space. */
#pragma D option quiet

syscall::write:entry
/pid == $target/
{
	this->copy = (char *)copyin(arg1, arg2);
	this->copy[arg2 - 1] = 'z';
	printf("%d %d %c\n", arg2, this->copy[arg2 - 2], this->copy[arg2 - 1]);
}
