/* Processes, threads, CPUs and open files. */

/* Linux has no tasks, projects, pools, zones or contracts in the Solaris sense: those ids are 0. */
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

translator psinfo_t < struct task_struct *T > {
	pr_nlwp = T->signal->nr_threads;
	pr_pid = __pid_nr(T->group_leader->thread_pid);
	pr_ppid = __pid_nr(T->real_parent->group_leader->thread_pid);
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
	pr_wstat = T->exit_code;
	/* Another process's stack cannot be read from here. */
	pr_argc = T->mm != NULL && T->mm == curthread->mm ? __argc(T->mm) : 0;
	pr_argv = T->mm != NULL ? T->mm->start_stack + __word_size(T->mm) : 0;
	pr_envp = T->mm != NULL && T->mm == curthread->mm ?
	    T->mm->start_stack + (__argc(T->mm) + 2) * __word_size(T->mm) : 0;
	pr_dmodel = T->mm != NULL && __word_size(T->mm) == 4 ? PR_MODEL_ILP32 : PR_MODEL_LP64;
	pr_taskid = 0;
	pr_projid = 0;
	pr_poolid = 0;
	pr_zoneid = 0;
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

inline int PR_ISSYS = 0x1000;
inline processorid_t PBIND_NONE = -1;
inline psetid_t PS_NONE = -1;

inline int __PF_KTHREAD = 0x200000;
inline int __TASK_STOPPED_OR_TRACED = 0xc;
inline int __TASK_NEW = 0x800;

inline char __thread_state(struct task_struct *T) =
    T->exit_state ? SZOMB :
    T->__state == 0 ? (T->on_cpu ? SONPROC : SRUN) :
    T->__state & __TASK_STOPPED_OR_TRACED ? SSTOP :
    T->__state & __TASK_NEW ? SIDL : SSLEEP;

inline processorid_t __thread_cpu(struct task_struct *T) =
    __has_member(struct task_struct, cpu) ? T->cpu : T->thread_info.cpu;

inline string __policy_name(unsigned int policy) =
    policy == 1 ? "FIFO" : policy == 2 ? "RR" : policy == 3 ? "BATCH" : policy == 5 ? "IDLE" :
    policy == 6 ? "DEADLINE" : policy == 7 ? "EXT" : "TS";

translator lwpsinfo_t < struct task_struct *T > {
	pr_flag = T->flags & __PF_KTHREAD ? PR_ISSYS : 0;
	pr_lwpid = __pid_nr(T->thread_pid);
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

typedef struct cpuinfo {
	processorid_t cpu_id;
	psetid_t cpu_pset;
	chipid_t cpu_chip;
	lgrp_id_t cpu_lgrp;
} cpuinfo_t;

extern unsigned long __per_cpu_offset[];
extern int numa_node;

inline struct cpuinfo_x86 *__cpu_data(processorid_t number) =
    (struct cpuinfo_x86 *)((uintptr_t)&`cpu_info + `__per_cpu_offset[number]);

translator cpuinfo_t < processorid_t number > {
	cpu_id = number;
	cpu_pset = PS_NONE;
	cpu_chip = __has_member(struct cpuinfo_x86, topo.pkg_id) ?
	    __cpu_data(number)->topo.pkg_id : __cpu_data(number)->phys_proc_id;
	cpu_lgrp = __has_member(struct task_struct, mempolicy) ?
	    *(int *)((uintptr_t)&`numa_node + `__per_cpu_offset[number]) : 0;
};

inline cpuinfo_t *curcpu = xlate <cpuinfo_t *> (cpu);
inline psetid_t pset = curcpu->cpu_pset;
inline chipid_t chip = curcpu->cpu_chip;
inline lgrp_id_t lgrp = curcpu->cpu_lgrp;
/* Linux has no levels of interrupt priority. */
inline uint_t ipl = 0;

typedef struct fileinfo {
	string fi_name;
	string fi_dirname;
	string fi_pathname;
	offset_t fi_offset;
	string fi_fs;
	string fi_mount;
	int fi_oflags;
} fileinfo_t;

/* The root of a mount, as a path. */
typedef struct __mount_root {
	struct vfsmount *mnt;
	struct dentry *dentry;
} __mount_root_t;

translator __mount_root_t < struct vfsmount *mount > {
	mnt = mount;
	dentry = mount->mnt_root;
};

translator fileinfo_t < struct file *F > {
	fi_name = F == NULL ? "<none>" : stringof(F->f_path.dentry->d_name.name);
	fi_dirname = F == NULL ? "<none>" : dirname(d_path(&F->f_path));
	fi_pathname = F == NULL ? "<none>" : d_path(&F->f_path);
	fi_offset = F == NULL ? 0 : F->f_pos;
	fi_fs = F == NULL ? "<none>" : stringof(F->f_path.dentry->d_sb->s_type->name);
	fi_mount = F == NULL ? "<none>" : d_path(xlate <__mount_root_t *> (F->f_path.mnt));
	fi_oflags = F == NULL ? 0 : F->f_flags;
};

inline struct file *__file_in(struct fdtable *table, int fd) =
    (unsigned int)fd < table->max_fds ? table->fd[fd] : NULL;
inline struct file *getf(int fd) =
    curthread->files != NULL ? __file_in(curthread->files->fdt, fd) : NULL;
inline fileinfo_t fds[int fd] = xlate <fileinfo_t> (getf(fd));

inline string execargs = curpsinfo->pr_psargs; /* FreeBSD's name */
inline string cwd = curthread->fs != NULL ? d_path(&curthread->fs->pwd) : "<none>";
inline string root = curthread->fs != NULL ? d_path(&curthread->fs->root) : "<none>";

/* A container is known by its pid namespace, and named by its host name. */
inline string zonename = curthread->thread_pid->level == 0 ? "global" :
    curthread->nsproxy != NULL ? stringof(curthread->nsproxy->uts_ns->name.nodename) : "<none>";
