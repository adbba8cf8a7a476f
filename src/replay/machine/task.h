/*
 * Runs one thread of the program from the code cache. Between runs its state is here, in the
 * program's own terms, and nothing of it is left in the cache or the agent. So the cache can be
 * emptied, and any kernel thread of the address space can carry on for it.
 */
#pragma once

#include "process/tracee.h"
#include "replay/machine/space.h"

#define BUDGET_LIMIT INT32_MAX

struct task {
    pid_t host; /* the kernel thread that runs it */
    struct space *space;
    struct registers registers;
    uint64_t ticks;
    /* As of the last stop. */
    struct user_regs_struct host_registers;
    struct agent_state agent;
};

/* How far to run. */
struct stride {
    uint32_t budget;
    unsigned careful_count; /* if not 0, as for cache_careful_entry() */
    uint64_t stop_pc;
    enum agent_mode mode;
    uint32_t thread, events_size;
    int signal; /* to deliver on the way, if it has no handler */
};

enum stop_kind {
    STOP_NONE,        /* only our own business; the task runs again */
    STOP_PAUSE,       /* at the end of its stride */
    STOP_EXIT,        /* before an instruction that makes an event: see agent.exit */
    STOP_INTERRUPTED, /* by a signal or a ptrace event, anywhere: see task_settle() */
    STOP_FINAL,
    STOP_FAILED,
};

/* False if the task is being killed. Either way, wait for it. */
bool task_resume(struct task *task, const struct stride *stride);

/* Takes each wait status of a task that was resumed. */
enum stop_kind task_interpret(struct task *task, int status, struct error *err);

/*
 * For a task that was interrupted: true if it stands between two of the program's instructions, or
 * `is_fault` and one of them faulted. Its registers and ticks are then up to date.
 */
bool task_settle(struct task *task, bool is_fault);

/* Lets a task that could not settle go on, but only to its next tick or system call. */
void task_hurry(struct task *task);

/* Lets an interrupted task go on. A call of the agent's is not restarted, but left to us. */
void task_abandon_call(struct task *task);

/* Between the task's registers and the host's. With `call`, the host is within that system call. */
bool task_export_registers(struct task *task, int64_t call);
bool task_import_registers(struct task *task);

/* Gives a host that has just stopped at PTRACE_EVENT_EXEC a new space, with the agent in it. */
bool task_boot(struct task *task, struct cache *cache, struct error *err);

/* Has the host make system calls of ours. False if it died first; its status is then lost. */
bool task_call(struct task *task, struct agent_batch *batch);
/* Gives the call's result, or -ESRCH if the host died first. */
int64_t task_call_one(struct task *task, struct agent_call call);
void batch_add(struct agent_batch *batch, struct agent_call call);

/* These ignore page protections. */
size_t task_read(const struct task *task, uint64_t address, void *bytes, size_t size);
size_t task_write(const struct task *task, uint64_t address, const void *bytes, size_t size);

/* Decodes the instruction that the task is about to run. */
bool task_instruction(const struct task *task, struct x86_instruction *instruction);
bool task_instruction_at(const struct task *task, uint64_t pc, struct x86_instruction *instruction);

bool is_fault(const siginfo_t *info);
