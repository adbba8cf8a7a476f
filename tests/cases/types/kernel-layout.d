/* sizeof, offsetof, casts and enumerators work on the kernel's types. */
#pragma D option quiet

BEGIN
{
	printf("%d %d\n", sizeof (struct list_head), offsetof(struct list_head, prev));
	this->at = (char *)curthread + offsetof(struct task_struct, pid);
	printf("%d\n", *(int *)this->at == curthread->pid);
	printf("%d\n", curthread->tasks.next->prev == &curthread->tasks);
	printf("%d\n", curthread->mm->pgd != NULL);
	exit(0);
}
