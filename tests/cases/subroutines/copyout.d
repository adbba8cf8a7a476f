/* run: -w -c "uname -sr" */
/* needs: guest */
/* copyout and copyoutstr change the traced process's memory. */
#pragma D option quiet

syscall::uname:entry /pid == $target/ { self->names = arg0; }

syscall::uname:return
/self->names/
{
	copyoutstr("SunOS", self->names, 65);
	this->release = (uint32_t *)alloca(8);
	*this->release = htonl(0x352e3131);
	copyout(this->release, self->names + 2 * 65, 5);
}
