/*
 * The scheduler, in the terms of illumos: a thread is on a run queue only while it waits for a CPU,
 * whereas Linux counts the running thread too. Modules and functions have illumos's names.
 */
#include "provider/tasks.h"

/* The state that sched_switch passes is out of date if a signal has called off the sleep. */
#define STAYS_RUNNABLE "(args[0] || !args[1]->__state)"
#define IS_PREEMPTED "/" STAYS_RUNNABLE " && !__is_idle(args[1])/"

#define MIGRATION HOOK_TRACEPOINT, "sched_migrate_task", TASK ", int"
#define ON_QUEUE(task, cpu) "{ __arg[0] = " task "; __arg[1] = " task "; __arg[2] = " cpu "; }"
#define ON_OWN_QUEUE ON_QUEUE("arg0", "__thread_cpu(args[0])")

/*
 * A thread may be woken before it has gone to sleep: while it still runs, or after it was preempted
 * on its way there. The second kind is known by the note that the switch leaves.
 */
static const struct variant enqueue_variants[] = {
    { NULL, TASK_SWITCH,
      IS_PREEMPTED "{ if (args[1]->__state) drowsy[arg1] = __switches(args[1]);"
                   "  __arg[0] = arg1; __arg[1] = arg1; __arg[2] = cpu; }" },
    { NULL, HOOK_TRACEPOINT, "sched_wakeup", TASK,
      "/!args[0]->on_cpu &&"
      " (!(this->noted = drowsy[arg0]) ||"
      "  (drowsy[arg0] = 0, this->noted != __switches(args[0])))/" ON_OWN_QUEUE },
    { NULL, HOOK_TRACEPOINT, "sched_wakeup_new", TASK, ON_OWN_QUEUE },
    { NULL, MIGRATION, "/__moves_between_queues(args[0])/" ON_QUEUE("arg0", "args[1]") },
    { 0 },
};

#define IN_BUSY_THREAD(condition) "/" condition " && !__is_idle(curthread)/"
#define GIVES_CURRENT_THREAD GIVES_THREAD("(uintptr_t)curthread")

static const struct variant tick_variants[] = {
    { "ticks", HOOK_ENTRY, "sched_tick", "", IN_BUSY_THREAD("1") GIVES_CURRENT_THREAD },
    { "ticks", HOOK_ENTRY, "scheduler_tick", "", IN_BUSY_THREAD("1") GIVES_CURRENT_THREAD },
    { "ticks", HOOK_TRACEPOINT, "hrtimer_expire_entry", "struct hrtimer *, _",
      IN_BUSY_THREAD("(uintptr_t)args[0]->function == (uintptr_t)&`tick_nohz_handler")
          GIVES_CURRENT_THREAD },
    { 0 },
};

#define NEW_PRIORITY(task, priority) \
    "{ __arg[0] = " task "; __arg[1] = " task "; __arg[2] = " priority "; }"
#define POLICY_CHANGE "__sched_setscheduler", TASK ", ..."

/* A change of policy is known only once it has been allowed and made. */
static const struct variant priority_variants[] = {
    { "nice values", HOOK_ENTRY, "set_user_nice", TASK ", long",
      "/__follows_nice(args[0]) && args[0]->static_prio != 120 + args[1]/" NEW_PRIORITY(
          "arg0", "120 + args[1]") },
    { "former policies", HOOK_ENTRY, POLICY_CHANGE,
      "{ self->subject = args[0]; self->priority = args[0]->prio; }", .is_silent = true },
    { "policies", HOOK_RETURN, POLICY_CHANGE,
      "/(this->subject = self->subject, self->subject = 0, this->subject != NULL) &&"
      " this->subject->prio != self->priority/" NEW_PRIORITY("(uintptr_t)this->subject",
                                                             "this->subject->prio") },
    { "inheritance", HOOK_TRACEPOINT, "sched_pi_setprio", TASK ", " TASK,
      "/__inherited_priority(args[0], args[1]) != args[0]->prio/" NEW_PRIORITY(
          "arg0", "__inherited_priority(args[0], args[1])") },
    { 0 },
};

#define NO_SCHEDCTL \
    .absence = "a Linux thread has no schedctl page with which to put off preemption"
#define NO_CPU_CAPS .absence = "Linux throttles a whole control group, and puts no thread to sleep"

/* Probes that share a hook fire in this order. */
static const struct derived_probe probes[] = {
    { "genunix", "cv_block", "sleep",
      VARIANTS({ NULL, TASK_SWITCH,
                 "/!" STAYS_RUNNABLE " && !(args[1]->__state & __TASK_DEAD)/" NO_ARGUMENTS }) },
    /* Unlike sched_wakeup, sched_waking always runs in the waker. */
    { "genunix", "sleepq_wakeone_chan", "wakeup", ARGUMENTS(THREAD, PROCESS),
      VARIANTS({ NULL, HOOK_TRACEPOINT, "sched_waking", TASK, GIVES_THREAD("arg0") }) },
    { "unix", "preempt", "preempt", VARIANTS({ NULL, TASK_SWITCH, IS_PREEMPTED NO_ARGUMENTS }) },
    { "unix", "disp", "dequeue", ARGUMENTS(THREAD, PROCESS, CPU, { "int" }),
      VARIANTS({ NULL, TASK_SWITCH, "/!__is_idle(args[2])/" ON_QUEUE("arg2", "cpu") },
               { NULL, MIGRATION, "/__moves_between_queues(args[0])/" ON_OWN_QUEUE }) },
    { "unix", "setbackdq", "enqueue", ARGUMENTS(THREAD, PROCESS, CPU, { "int" }),
      .variants = enqueue_variants },
    { "unix", "resume", "off-cpu", ARGUMENTS(THREAD, PROCESS),
      VARIANTS({ NULL, TASK_SWITCH, GIVES_THREAD("arg2") }) },
    /* sched_switch would be too early: the stacks and memory are still the other thread's. */
    { "unix", "resume", "on-cpu",
      VARIANTS({ "switches", SCHEDULER_EXIT, "/args[0]/" NO_ARGUMENTS },
               { "switches", HOOK_CLONE, "finish_task_switch.isra.0", NULL, NO_ARGUMENTS },
               { "switches", HOOK_ENTRY, "finish_task_switch", NULL, NO_ARGUMENTS }) },
    { "unix", "swtch", "remain-cpu",
      VARIANTS({ "choices", SCHEDULER_EXIT, "/!args[0]/" NO_ARGUMENTS },
               { "choices", HOOK_RETURN, "pick_next_task_fair", NULL,
                 "/args[0] == curthread/" NO_ARGUMENTS }) },
    { "unix", "cpu_surrender", "surrender", ARGUMENTS(THREAD, PROCESS),
      VARIANTS({ NULL, CALL_ENTRY, "/__is_yield_call(arg1)/" GIVES_CURRENT_THREAD }) },
    { "genunix", "clock_tick", "tick", ARGUMENTS(THREAD, PROCESS }, .variants = tick_variants),
    { "genunix", "thread_change_pri", "change-pri", ARGUMENTS(THREAD, PROCESS, { "pri_t" }),
      .variants = priority_variants },
    { "genunix", "", "schedctl-nopreempt", NO_SCHEDCTL },
    { "genunix", "", "schedctl-preempt", NO_SCHEDCTL },
    { "genunix", "", "schedctl-yield", NO_SCHEDCTL },
    { "genunix", "", "cpucaps-sleep", NO_CPU_CAPS },
    { "genunix", "", "cpucaps-wakeup", NO_CPU_CAPS },
};

DERIVED_PROVIDER(sched, FIRST_SCHED_ID, probes);
