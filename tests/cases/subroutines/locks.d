/* The lock subroutines read a lock's state; this mutex is held only during execve. */
#pragma D option quiet

BEGIN
{
	this->lock = &curthread->signal->cred_guard_mutex;
	printf("%d %d\n", mutex_owned(this->lock), mutex_owner(this->lock) == NULL);
	printf("%d %d\n", mutex_type_adaptive(this->lock), mutex_type_spin(this->lock));
	exit(0);
}
