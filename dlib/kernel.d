/*
 * Kernel variables. An `extern` gives the type of one that BTF may not describe, and the inline
 * __kernel_NAME stands in for a `NAME that only Solaris has.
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
inline int __kernel_ncpus_online = $__online_cpus;
inline int __kernel_ncpus = $__online_cpus;
/* Linux keeps load averages with 11 bits of fraction, and Solaris with 16. */
inline long __kernel_hp_avenrun[int period] = `avenrun[period] << 5;
/* Reached from the thread, since a kernel without CONFIG_KALLSYMS_ALL lists no variables. */
inline struct pid_namespace *__first_pid_namespace = curthread->thread_pid->numbers[0].ns;
/* The last process id that was given out. */
inline pid_t __kernel_mpid = __first_pid_namespace->idr.idr_next - 1;
inline struct new_utsname __kernel_utsname =
    __first_pid_namespace->child_reaper->nsproxy->uts_ns->name;
