/*
 * What a script over a recording has beside dlib/, or in its place. The structures and the address
 * are those of src/replay/script/stage/scene.h.
 */

struct __recorded_task {
	int pid, tid, ppid, thread_count;
	uid_t uid, euid;
	gid_t gid, egid;
	int argc, status;
	uintptr_t argv, envp;
	hrtime_t start_ns;
	char name[16], process_name[16], command[256];
};

struct __scene {
	int64_t event, ticks, pc, count;
	struct __recorded_task task;
};

inline struct __scene *__scene = (struct __scene *)0x7c000000;

inline string __instant_field(int64_t value, int base) = strjoin(":", lltostr(value, base));

inline string instant = __scene->ticks == -1 ? lltostr(__scene->event) :
    strjoin(strjoin(lltostr(__scene->event), __instant_field(__scene->ticks, 10)),
    strjoin(__instant_field(__scene->pc, 16),
    __scene->count ? __instant_field(__scene->count, 10) : ""));

/* A recording does not hold the other members, so reading one is an error. */
translator psinfo_t < struct __recorded_task *T > {
	pr_nlwp = T->thread_count;
	pr_pid = T->pid;
	pr_ppid = T->ppid;
	pr_uid = T->uid;
	pr_euid = T->euid;
	pr_gid = T->gid;
	pr_egid = T->egid;
	pr_start = xlate <timestruc_t> (T->start_ns);
	pr_fname = T->process_name;
	pr_psargs = T->command;
	pr_wstat = T->status;
	pr_argc = T->argc;
	pr_argv = T->argv;
	pr_envp = T->envp;
	pr_dmodel = PR_MODEL_LP64;
};

translator lwpsinfo_t < struct __recorded_task *T > {
	pr_lwpid = T->tid;
	pr_syscall = T->tid == tid ? (int)uregs[R_ORIG_RAX] : -1;
	pr_name = T->name;
};

inline psinfo_t *curpsinfo = xlate <psinfo_t *> (&__scene->task);
inline lwpsinfo_t *curlwpsinfo = xlate <lwpsinfo_t *> (&__scene->task);

inline int __is_later_thread = tid != pid;
