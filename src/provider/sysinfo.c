/* The counters of illumos's `sys` statistics. arg0 is what each event adds to its counter. */
#include "provider/tasks.h"

#define ONE GIVES("1")

#define CALLS(test) VARIANTS({ NULL, CALL_RETURN, "/" test "(args[0]->orig_ax)/" ONE })
#define BYTES(test) \
    VARIANTS({ NULL, CALL_RETURN, "/arg1 >= 0 && " test "(args[0]->orig_ax)/" GIVES("arg1") })

#define IS_NEW_PROCESS "args[0]->pid == args[0]->tgid && !(args[0]->flags & __PF_KTHREAD)"
#define CLONE_VFORK "0x4000"
/* The same queue carries wake-ups and interrupt work, whose types have this bit. */
#define CSD_TYPE_IRQ_WORK "0x20"

static const struct variant cross_call_variants[] = {
    { "calls to one CPU", HOOK_TRACEPOINT, "csd_queue_cpu", "int, long, _, _",
      "/!(args[3]->node.u_flags & " CSD_TYPE_IRQ_WORK ")/" ONE },
    { "calls to one CPU", HOOK_ENTRY, "send_call_function_single_ipi", "int", ONE },
    /* Where there is that tracepoint, the row above has reported each of these CPUs already. */
    { "calls to several CPUs", HOOK_TRACEPOINT, "csd_queue_cpu", "int, long, _, _", "/0/" },
    { "calls to several CPUs", HOOK_ENTRY, "native_send_call_func_ipi", "struct cpumask *", ONE },
    { 0 },
};

static const struct derived_probe probes[] = {
    { "genunix", "read", "sysread", INCREMENT, CALLS("__is_read_call") },
    { "genunix", "read", "readch", INCREMENT, BYTES("__is_read_call") },
    { "genunix", "write", "syswrite", INCREMENT, CALLS("__is_write_call") },
    { "genunix", "write", "writech", INCREMENT, BYTES("__is_write_call") },
    { "genunix", "cfork", "sysfork", INCREMENT,
      VARIANTS({ NULL, NEW_TASK, "/" IS_NEW_PROCESS " && !(arg1 & " CLONE_VFORK ")/" ONE }) },
    { "genunix", "cfork", "sysvfork", INCREMENT,
      VARIANTS({ NULL, NEW_TASK, "/" IS_NEW_PROCESS " && (arg1 & " CLONE_VFORK ")/" ONE }) },
    { "genunix", "exec_common", "sysexec", INCREMENT,
      VARIANTS({ NULL, CALL_ENTRY, "/__is_exec_call(arg1)/" ONE }) },
    { "unix", "swtch", "pswitch", INCREMENT, VARIANTS({ NULL, TASK_SWITCH, ONE }) },
    { "unix", "xc_common", "xcalls", INCREMENT, .variants = cross_call_variants },
};

DERIVED_PROVIDER(sysinfo, FIRST_SYSINFO_ID, probes);
