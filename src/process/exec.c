#include <errno.h>
#include <sys/syscall.h>

#include "process/freeze.h"

/* The thread is a few system calls from exec, unless the C library finds fault with the call. */
#define MOST_STOPS 200
/* Or it may sleep in a signal handler on the way. */
#define LONGEST_WAY_NS NS_PER_S

/* A thread that has gone through exec has the process's number. */
static enum stop_outcome await_either(pid_t pid, pid_t *tid, uint64_t deadline_ns, int *status)
{
    enum stop_outcome outcome;
    for (unsigned round = 0; (outcome = stops_poll(*tid, status)) == STOP_NOT_YET; round++) {
        if (monotonic_ns() > deadline_ns)
            tracee_resume(*tid, PTRACE_INTERRUPT, 0);
        stops_pause(round);
    }
    if (outcome == STOP_SEEN || *tid == pid)
        return outcome;
    *tid = pid;
    return await_either(pid, tid, deadline_ns, status);
}

static bool is_exec_call(pid_t tid)
{
    struct user_regs_struct registers;
    return tracee_get_registers(tid, &registers) &&
           (registers.orig_rax == SYS_execve || registers.orig_rax == SYS_execveat);
}

enum exec_outcome follow_exec(pid_t pid, pid_t tid, void (*let_go)(void *context), void *context,
                              struct error *err)
{
    bool is_seized = stops_seize(tid, PTRACE_O_TRACEEXEC) || stops_refusal(pid, errno, err);
    if (is_seized)
        tracee_resume(tid, PTRACE_INTERRUPT, 0);
    int status = 0;
    uint64_t deadline_ns = monotonic_ns() + LONGEST_WAY_NS;
    enum stop_outcome outcome =
        is_seized ? await_either(pid, &tid, deadline_ns, &status) : STOP_GONE;
    let_go(context);
    if (!is_seized)
        return EXEC_MISSED;
    for (int stops = 0, edges = 0; outcome == STOP_SEEN; stops++) {
        if (stop_event(status) == PTRACE_EVENT_EXEC)
            return EXEC_DONE;
        bool is_at_exec = stop_is_syscall(status) && is_exec_call(tid);
        edges += is_at_exec;
        bool is_late = !is_at_exec && monotonic_ns() > deadline_ns;
        bool is_over = edges == 2 || stops == MOST_STOPS || is_late;
        if (is_late)
            stops_hide(tid);
        tracee_resume(tid, is_over ? PTRACE_DETACH : PTRACE_SYSCALL, stop_signal(status));
        if (is_over)
            break;
        outcome = await_either(pid, &tid, deadline_ns, &status);
    }
    return EXEC_FAILED;
}
