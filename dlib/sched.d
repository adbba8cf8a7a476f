/* CPUs. */

inline int P_ONLINE = 2;

typedef struct processor_info {
	int pi_state;
	char pi_processor_type[16];
} processor_info_t;

typedef struct cpuinfo {
	processorid_t cpu_id;
	psetid_t cpu_pset;
	chipid_t cpu_chip;
	lgrp_id_t cpu_lgrp;
	processor_info_t cpu_info;
} cpuinfo_t;

/* Only a CPU that is online runs a probe or is given a thread. */
translator processor_info_t < processorid_t number > {
	pi_state = P_ONLINE;
	pi_processor_type = "x86_64";
};

/* src/runtime/facts.h has the order of the facts. */
translator cpuinfo_t < processorid_t number > {
	cpu_id = number;
	cpu_pset = PS_NONE;
	cpu_chip = __machine_fact(5 + 2 * number);
	cpu_lgrp = __machine_fact(6 + 2 * number);
	cpu_info = xlate <processor_info_t> (number);
};

inline cpuinfo_t *curcpu = xlate <cpuinfo_t *> (cpu);
inline psetid_t pset = curcpu->cpu_pset;
inline chipid_t chip = curcpu->cpu_chip;
inline lgrp_id_t lgrp = curcpu->cpu_lgrp;
/* Linux has no levels of interrupt priority. */
inline uint_t ipl = 0;

/* The rest serves the providers. */

inline int __TASK_ON_RQ_MIGRATING = 2;

inline int __is_idle(struct task_struct *T) = T->pid == 0;
inline unsigned long __switches(struct task_struct *T) = T->nvcsw + T->nivcsw;

/* A thread that has just gone to sleep may be left on its queue for a while. */
inline int __moves_between_queues(struct task_struct *T) = T->on_rq == __TASK_ON_RQ_MIGRATING &&
    !(__has_member(struct task_struct, se.sched_delayed) && T->se.sched_delayed);

/* A deadline or real-time thread keeps its priority whatever its nice value is. */
inline int __follows_nice(struct task_struct *T) = T->normal_prio >= 100;
inline int __inherited_priority(struct task_struct *T, struct task_struct *donor) =
    donor != NULL && donor->prio < T->normal_prio ? donor->prio : T->normal_prio;
