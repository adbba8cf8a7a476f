/* Names that scripts bring from FreeBSD and macOS. */
/* run: -c 'true one two' */
#pragma D option quiet

syscall::exit_group:entry
/pid == $target/
{
	printf("%s\n", execargs);
	printf("%d %d %d\n", sizeof(user_addr_t), (user_size_t)-1 > 0, (user_ssize_t)-1 > 0);
}
