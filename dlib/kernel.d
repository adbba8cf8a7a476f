/*
 * Kernel variables. An `extern` gives the type of one that BTF may not describe, and the inline
 * __kernel_NAME stands in for a `NAME that only Solaris has. Stand-ins use no symbol, since many
 * kernels list none for their variables.
 */

extern unsigned long jiffies, max_pfn, avenrun[3];
extern uint64_t jiffies_64;
extern int nr_threads, max_threads, __num_online_cpus;
extern unsigned int nr_cpu_ids;
extern struct task_struct init_task;
extern struct pid_namespace init_pid_ns;
extern struct uts_namespace init_uts_ns;
extern char linux_banner[];

inline long __kernel__pagesize = 4096;
inline int __kernel__pageshift = 12;

/* src/runtime/facts.h has the order of the facts. Any other period is a bad index. */
inline long __kernel_hp_avenrun[unsigned int period] = __machine_fact(period < 3 ? period : -1L);
inline int __kernel_ncpus_online = __machine_fact(3);
inline int __kernel_ncpus = __machine_fact(4);

/* Every thread has a number in the first namespace. */
inline struct pid_namespace *__own_pid_namespace = __pid_namespace() ?
    (struct pid_namespace *)__pid_namespace() : curthread->thread_pid->numbers[0].ns;
/* The last process id that was given out. */
inline pid_t __kernel_mpid = __own_pid_namespace->idr.idr_next - 1;
inline struct new_utsname __kernel_utsname =
    __own_pid_namespace->child_reaper->nsproxy->uts_ns->name;
