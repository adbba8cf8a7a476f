/* Processes and threads. */

/* Linux has no tasks, projects, pools or contracts in the Solaris sense: those ids are 0. */
typedef struct psinfo {
	int pr_nlwp;
	pid_t pr_pid;
	pid_t pr_ppid;
	pid_t pr_pgid;
	pid_t pr_sid;
	uid_t pr_uid;
	uid_t pr_euid;
	gid_t pr_gid;
	gid_t pr_egid;
	uintptr_t pr_addr;
	dev_t pr_ttydev;
	timestruc_t pr_start; /* since boot */
	string pr_fname;
	string pr_psargs;
	int pr_wstat;
	int pr_argc;
	uintptr_t pr_argv;
	uintptr_t pr_envp;
	char pr_dmodel;
	taskid_t pr_taskid;
	projid_t pr_projid;
	poolid_t pr_poolid;
	zoneid_t pr_zoneid;
	ctid_t pr_contract;
} psinfo_t;

inline char PR_MODEL_ILP32 = 1;
inline char PR_MODEL_LP64 = 2;
inline dev_t PRNODEV = -1;

/* Only a 32-bit program has its stack in the first 4 GiB. */
inline int __word_size(struct mm_struct *mm) = mm->start_stack >> 32 ? 8 : 4;

/* A program starts with argc at the top of its stack, and argv and envp after it. */
inline int __argc(struct mm_struct *mm) = *(userland int *)mm->start_stack;

inline dev_t __tty_device(struct tty_struct *tty) = tty == NULL ? PRNODEV :
    (tty->driver->major << 20 | tty->driver->minor_start) + tty->index;

/* A thread that has been reaped keeps only the numbers that the first pid namespace gave it. */
inline pid_t __process_id(struct task_struct *T) =
    __pid_namespace() ? __pid_nr(T->group_leader->thread_pid) : T->tgid;
inline id_t __thread_id(struct task_struct *T) =
    __pid_namespace() ? __pid_nr(T->thread_pid) : T->pid;

/* Its pid namespace, or NULL for the first. */
inline struct pid_namespace *__zone_of(struct task_struct *T) =
    T->thread_pid != NULL && T->thread_pid->level != 0 ?
    T->thread_pid->numbers[T->thread_pid->level].ns : NULL;

translator psinfo_t < struct task_struct *T > {
	pr_nlwp = T->signal->nr_threads;
	pr_pid = __process_id(T);
	pr_ppid = __process_id(T->real_parent);
	pr_pgid = __pid_nr(T->signal->pids[PIDTYPE_PGID]);
	pr_sid = __pid_nr(T->signal->pids[PIDTYPE_SID]);
	pr_uid = T->cred->uid.val;
	pr_euid = T->cred->euid.val;
	pr_gid = T->cred->gid.val;
	pr_egid = T->cred->egid.val;
	pr_addr = (uintptr_t)T->group_leader;
	pr_ttydev = __tty_device(T->signal->tty);
	pr_start = xlate <timestruc_t> ((hrtime_t)T->group_leader->start_time);
	pr_fname = T->group_leader->comm;
	pr_psargs = __psargs(T);
	pr_wstat = __exit_status(T);
	/* Another process's stack cannot be read from here. */
	pr_argc = T->mm != NULL && T->mm == curthread->mm ? __argc(T->mm) : 0;
	pr_argv = T->mm != NULL ? T->mm->start_stack + __word_size(T->mm) : 0;
	pr_envp = T->mm != NULL && T->mm == curthread->mm ?
	    T->mm->start_stack + (__argc(T->mm) + 2) * __word_size(T->mm) : 0;
	pr_dmodel = T->mm != NULL && __word_size(T->mm) == 4 ? PR_MODEL_ILP32 : PR_MODEL_LP64;
	pr_taskid = 0;
	pr_projid = 0;
	pr_poolid = 0;
	pr_zoneid = __zone_of(T) != NULL ? __zone_of(T)->ns.inum & 0xfffffff : 0;
	pr_contract = 0;
};

translator timestruc_t < hrtime_t ns > {
	tv_sec = ns / 1000000000;
	tv_nsec = ns % 1000000000;
};

/* Linux does not record what a thread sleeps on, so pr_wchan and pr_stype are 0. */
typedef struct lwpsinfo {
	int pr_flag;
	id_t pr_lwpid;
	uintptr_t pr_addr;
	uintptr_t pr_wchan;
	char pr_stype;
	char pr_state;
	char pr_sname;
	char pr_nice;
	short pr_syscall;
	int pr_pri;
	string pr_clname;
	string pr_name;
	processorid_t pr_onpro;
	processorid_t pr_bindpro;
	psetid_t pr_bindpset;
} lwpsinfo_t;

inline char SSLEEP = 1;
inline char SRUN = 2;
inline char SZOMB = 3;
inline char SSTOP = 4;
inline char SIDL = 5;
inline char SONPROC = 6;
inline char SWAIT = 7;

inline char SOBJ_NONE = 0;
inline char SOBJ_MUTEX = 1;
inline char SOBJ_RWLOCK = 2;
inline char SOBJ_CV = 3;
inline char SOBJ_SEMA = 4;
inline char SOBJ_USER = 5;
inline char SOBJ_USER_PI = 6;
inline char SOBJ_SHUTTLE = 7;

inline int PR_ISSYS = 0x1000;
inline processorid_t PBIND_NONE = -1;
inline psetid_t PS_NONE = -1;

inline int __PF_KTHREAD = 0x200000;
inline int __TASK_STOPPED_OR_TRACED = 0xc;
inline int __TASK_DEAD = 0x80;
inline int __TASK_WAKING = 0x200;
inline int __TASK_NEW = 0x800;

inline char __thread_state(struct task_struct *T) =
    T->exit_state ? SZOMB :
    T->__state == 0 ? (T->on_cpu ? SONPROC : SRUN) :
    T->__state & __TASK_WAKING ? SRUN :
    T->__state & __TASK_STOPPED_OR_TRACED ? SSTOP :
    T->__state & __TASK_NEW ? SIDL : SSLEEP;

inline processorid_t __thread_cpu(struct task_struct *T) =
    __has_member(struct task_struct, cpu) ? T->cpu : T->thread_info.cpu;

inline string __policy_name(unsigned int policy) =
    policy == 1 ? "FIFO" : policy == 2 ? "RR" : policy == 3 ? "BATCH" : policy == 5 ? "IDLE" :
    policy == 6 ? "DEADLINE" : policy == 7 ? "EXT" : "TS";

translator lwpsinfo_t < struct task_struct *T > {
	pr_flag = T->flags & __PF_KTHREAD ? PR_ISSYS : 0;
	pr_lwpid = __thread_id(T);
	pr_addr = (uintptr_t)T;
	pr_wchan = 0;
	pr_stype = 0;
	pr_state = __thread_state(T);
	pr_sname = "?SRZTIOW"[__thread_state(T)];
	pr_nice = T->static_prio - 120;
	pr_syscall = T == curthread && !(T->flags & __PF_KTHREAD) ? (int)uregs[R_ORIG_RAX] : -1;
	pr_pri = T->prio;
	pr_clname = __policy_name(T->policy);
	pr_name = T->comm;
	pr_onpro = __thread_cpu(T);
	pr_bindpro = T->nr_cpus_allowed == 1 ? __thread_cpu(T) : PBIND_NONE;
	pr_bindpset = PS_NONE;
};

inline psinfo_t *curpsinfo = xlate <psinfo_t *> (curthread);
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> (curthread);

inline string execargs = curpsinfo->pr_psargs; /* FreeBSD's name */

/* A container is known by its pid namespace, and named by its host name. */
inline string zonename = __zone_of(curthread) == NULL ? "global" :
    curthread->nsproxy != NULL ? stringof(curthread->nsproxy->uts_ns->name.nodename) : "<none>";

/* In the unified hierarchy. */
inline string cgroup = __cgroup_path(curthread->cgroups->dfl_cgrp);

/* The first argument of proc:::fault. */
inline int FLTILL = 1;
inline int FLTPRIV = 2;
inline int FLTBPT = 3;
inline int FLTTRACE = 4;
inline int FLTACCESS = 5;
inline int FLTBOUNDS = 6;
inline int FLTIOVF = 7;
inline int FLTIZDIV = 8;
inline int FLTFPE = 9;
inline int FLTSTACK = 10;
inline int FLTPAGE = 11;
inline int FLTWATCH = 12;

/* The rest serves the proc provider. */

inline int __SIGNAL_GROUP_EXIT = 4;
inline int __CORE_DUMPED = 0x80;

inline int __signal_in(int status) = status & 0x7f;
inline int __exit_status(struct task_struct *T) =
    T->signal->flags & __SIGNAL_GROUP_EXIT ? T->signal->group_exit_code : T->exit_code;
inline int __exit_reason(int status) =
    status & __CORE_DUMPED ? CLD_DUMPED : __signal_in(status) ? CLD_KILLED : CLD_EXITED;

inline int __is_pending(struct sigpending *set, int number) =
    set->signal.sig[0] >> (number - 1) & 1;

/*
 * When a process dies, each thread is handed a SIGKILL, and a signal that killed it outright stays
 * pending. This gives that signal to one of the threads, and 0 to the others.
 */
inline int __if_fatal_here(int number) =
    number && (__is_pending(&curthread->pending, number) ||
    (curthread == curthread->group_leader &&
    (number == SIGKILL || __is_pending(&curthread->signal->shared_pending, number)))) ? number : 0;
inline int __fatal_signal = __if_fatal_here(__signal_in(curthread->signal->group_exit_code));

/* 0 for a signal that no fault raises. */
inline int __fault_kind(int number, int code) =
    number == SIGSEGV ? (code == SEGV_ACCERR ? FLTACCESS : FLTBOUNDS) :
    number == SIGBUS ? FLTACCESS :
    number == SIGILL ? (code == ILL_PRVOPC ? FLTPRIV : FLTILL) :
    number == SIGFPE ? (code == FPE_INTDIV ? FLTIZDIV : code == FPE_INTOVF ? FLTIOVF : FLTFPE) :
    number == SIGTRAP ? (code == TRAP_TRACE ? FLTTRACE : code == TRAP_HWBKPT ? FLTWATCH : FLTBPT) :
    0;
