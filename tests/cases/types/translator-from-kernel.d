/* A translator may read a kernel structure, and a whole translation can be assigned. */
#pragma D option quiet

struct who { pid_t id; string name; };

translator struct who < struct task_struct *task > {
	id = task->tgid;
	name = stringof(task->comm);
};

BEGIN
{
	me = xlate <struct who> (curthread);
	printf("%s %d\n", me.name, me.id == curthread->tgid);
	printf("%d\n", xlate <psinfo_t *> (curthread)->pr_pid == $pid);
	exit(0);
}
