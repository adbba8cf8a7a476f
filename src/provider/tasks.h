/* What the tables of the proc, sched, sysinfo and vminfo providers share. */
#pragma once

#include "provider/derived.h"

#define TASK "struct task_struct *"

/* Hooks, each with its parameters. */
#define CALL_ENTRY HOOK_TRACEPOINT, "sys_enter", "struct pt_regs *, long"
#define CALL_RETURN HOOK_TRACEPOINT, "sys_exit", "struct pt_regs *, long"
#define NEW_TASK HOOK_TRACEPOINT, "task_newtask", TASK ", long"
/* Whether it is forced, the thread that leaves, the one that comes, and the first one's state. */
#define TASK_SWITCH HOOK_TRACEPOINT, "sched_switch", "bool, " TASK ", " TASK ", int"
/* The end of the scheduler, in the thread that it chose, and whether that is another one. */
#define SCHEDULER_EXIT HOOK_TRACEPOINT, "sched_exit_tp", "bool, ..."

/* Ends of adapters. Without an assignment, the hook's own arguments would show through. */
#define NO_ARGUMENTS "{ __arg[0] = 0; }"
#define GIVES(value) "{ __arg[0] = " value "; }"
#define GIVES_THREAD(task) "{ __arg[0] = " task "; __arg[1] = " task "; }"

/* clang-format off */
#define THREAD { TASK, "lwpsinfo_t *" }
#define PROCESS { TASK, "psinfo_t *" }
#define CPU { "processorid_t", "cpuinfo_t *" }

#define ARGUMENTS(...) .arguments = { __VA_ARGS__ }
#define INCREMENT ARGUMENTS({ "uint64_t" })
#define VARIANTS(...) .variants = (const struct variant[]){ __VA_ARGS__, { 0 } }
/* clang-format on */
