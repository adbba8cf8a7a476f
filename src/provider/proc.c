/*
 * The lives of processes and threads, and their signals. Modules and functions have the names that
 * they have on illumos, since scripts spell them out.
 */
#include "provider/tasks.h"

/* The signal, its information, the receiver, whether it is for the process, and the outcome. */
#define SIGNAL_MADE \
    HOOK_TRACEPOINT, "signal_generate", "int, struct kernel_siginfo *, " TASK ", int, int"
#define SIGNAL_ARGUMENTS "{ __arg[0] = arg2; __arg[1] = arg2; __arg[2] = args[0]; }"

/*
 * At the call's entry the path may be on a page that is not yet mapped. So exec fires from the
 * kernel's own copy just before the old program is given up, or else when the call fails.
 */
#define EXEC_BEGINS(program) \
    "{ self->is_execing = 1; __arg[0] = (uintptr_t)" program "->filename; }"

static const struct variant exec_variants[] = {
    { "programs that start", HOOK_TRACEPOINT, "sched_prepare_exec", TASK ", struct linux_binprm *",
      EXEC_BEGINS("args[1]") },
    { "programs that start", HOOK_ENTRY, "begin_new_exec", "struct linux_binprm *",
      EXEC_BEGINS("args[0]") },
    { "calls that fail", CALL_RETURN,
      "/__is_exec_call(args[0]->orig_ax) &&"
      " (this->has_fired = self->is_execing, self->is_execing = 0, !this->has_fired) && arg1 < 0/"
      "{ __arg[0] = (uintptr_t)(arg1 == -EFAULT ? \"<unknown>\""
      "                                         : copyinstr(__exec_path(args[0]))); }" },
    { 0 },
};

#define EXIT_REASON GIVES("__exit_reason(__exit_status(curthread))")

/* The first two come while the process still has its memory, and so its command line. */
#define THREAD_EXITS(adapter, adapter_if_not_told_of_last)                          \
    VARIANTS(                                                                       \
        { "exits", HOOK_TRACEPOINT, "sched_process_exit", TASK ", bool", adapter }, \
        { "exits", HOOK_ENTRY, "taskstats_exit", TASK ", int", adapter },           \
        { "exits", HOOK_TRACEPOINT, "sched_process_exit", TASK, adapter_if_not_told_of_last })

/* Threads that leave together may all find none alive, so the first of them leaves a note. */
#define IS_FIRST_TO_FIND_NONE_ALIVE                                       \
    "/args[0]->signal->live.counter == 0 &&"                              \
    " ended[args[0]->tgid % 256] != args[0]->group_leader->start_time &&" \
    " (ended[args[0]->tgid % 256] = args[0]->group_leader->start_time)/"

#define THREAD_STARTS(condition)                                                      \
    VARIANTS({ "starts", SCHEDULER_EXIT,                                              \
               "/args[0] && !__switches(curthread) && " condition "/" NO_ARGUMENTS }, \
             { "starts", HOOK_RETURN, "schedule_tail", TASK, "/" condition "/" NO_ARGUMENTS })

/* Probes that share a hook fire in this order. */
static const struct derived_probe probes[] = {
    { "genunix", "lwp_create", "lwp-create", ARGUMENTS(THREAD, PROCESS),
      VARIANTS({ NULL, NEW_TASK, GIVES_THREAD("arg0") }) },
    { "genunix", "cfork", "create", ARGUMENTS(PROCESS),
      VARIANTS({ NULL, NEW_TASK, "/args[0]->pid == args[0]->tgid/" GIVES("arg0") }) },
    { "unix", "lwp_rtt_initial", "start", THREAD_STARTS("curthread->pid == curthread->tgid") },
    { "unix", "lwp_rtt_initial", "lwp-start", THREAD_STARTS("1") },

    { "genunix", "exec_common", "exec", ARGUMENTS({ "string" }), .variants = exec_variants },
    { "genunix", "exec_common", "exec-success",
      VARIANTS({ NULL, HOOK_TRACEPOINT, "sched_process_exec", TASK ", ...", NO_ARGUMENTS }) },
    { "genunix", "exec_common", "exec-failure", ARGUMENTS({ "int" }),
      VARIANTS(
          { NULL, CALL_RETURN, "/arg1 < 0 && __is_exec_call(args[0]->orig_ax)/" GIVES("-arg1") }) },

    { "genunix", "lwp_exit", "lwp-exit", THREAD_EXITS(NO_ARGUMENTS, NO_ARGUMENTS) },
    { "genunix", "proc_exit", "exit", ARGUMENTS({ "int" }),
      THREAD_EXITS("/args[1]/" EXIT_REASON, IS_FIRST_TO_FIND_NONE_ALIVE EXIT_REASON) },

    /* In place of information, the kernel passes 0 or 1 to say who sent the signal. */
    { "unix", "trap", "fault", ARGUMENTS({ "int" }, { "siginfo_t *" }),
      VARIANTS({ NULL, SIGNAL_MADE,
                 "/(uintptr_t)arg1 > 1 && args[2] == curthread && args[1]->si_code > 0 &&"
                 " __fault_kind(args[0], 0)/"
                 "{ __arg[0] = __fault_kind(args[0], args[1]->si_code); __arg[1] = arg1; }" }) },
    { "genunix", "sigtoproc", "signal-send", ARGUMENTS(THREAD, PROCESS, { "int" }),
      VARIANTS({ NULL, SIGNAL_MADE,
                 "/args[4] != TRACE_SIGNAL_IGNORED &&"
                 " args[4] != TRACE_SIGNAL_OVERFLOW_FAIL/" SIGNAL_ARGUMENTS }) },
    { "genunix", "sigtoproc", "signal-discard", ARGUMENTS(THREAD, PROCESS, { "int" }),
      VARIANTS({ NULL, SIGNAL_MADE, "/args[4] == TRACE_SIGNAL_IGNORED/" SIGNAL_ARGUMENTS }) },
    { "genunix", "psig", "signal-handle",
      ARGUMENTS({ "int" }, { "siginfo_t *" }, { "void (*)(void)" }),
      VARIANTS({ NULL, HOOK_TRACEPOINT, "signal_deliver",
                 "int, struct kernel_siginfo *, struct k_sigaction *",
                 "/arg1 || __fatal_signal/"
                 "{ __arg[0] = arg1 ? args[0] : __fatal_signal; __arg[1] = arg1;"
                 "  __arg[2] = (uintptr_t)args[2]->sa.sa_handler; }" }) },
    { "genunix", "sigtimedwait", "signal-clear", ARGUMENTS({ "int" }),
      VARIANTS({ NULL, CALL_RETURN,
                 "/arg1 > 0 && __is_signal_wait_call(args[0]->orig_ax)/" GIVES("arg1") }) },
};

DERIVED_PROVIDER(proc, FIRST_PROC_ID, probes);
