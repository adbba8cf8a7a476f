/* run: -c "fire 1 2" */
/* The context variables describe the thread at the probe. */
#pragma D option quiet

syscall::getpriority:entry
/pid == $target && arg1 == 1/
{
	printf("%s %d %d\n", execname, tid != pid, ppid == $pid);
	printf("%d %d\n", uid == $uid, gid == $gid);
	printf("%s %d %d\n", curpsinfo->pr_fname, curpsinfo->pr_nlwp, curpsinfo->pr_argc);
	printf("%d %d\n", curlwpsinfo->pr_lwpid == tid, curcpu->cpu_id == cpu);
	printf("%d %s %s\n", epid > 0, basename(cwd), root);
}
