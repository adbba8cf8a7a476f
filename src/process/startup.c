#include "process/startup.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define BREAKPOINT 0xcc
#define RIP_OFFSET offsetof(struct user_regs_struct, rip)

/* The system call itself, whose arguments are numbers and whose reads have a result apart. */
static bool request(enum __ptrace_request what, pid_t pid, uint64_t address, uint64_t data)
{
    return syscall(SYS_ptrace, what, pid, address, data) == 0;
}

bool startup_seize(pid_t pid)
{
    return request(PTRACE_SEIZE, pid, 0,
                   PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD);
}

bool startup_read_word(pid_t pid, uint64_t address, uint64_t *word)
{
    return request(PTRACE_PEEKDATA, pid, address, (uintptr_t)word);
}

/* Waits for a stop of this kind, or for the end. Other signals are passed on. */
static int wait_for_trap(pid_t pid, enum __ptrace_request resumption, int event)
{
    for (;;) {
        int status = 0;
        if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFSTOPPED(status))
            return status;
        int number = WSTOPSIG(status);
        if (number == SIGTRAP && status >> 16 == event)
            return status;
        request(resumption, pid, 0, status >> 16 || number == SIGCONT ? 0 : (uint64_t)number);
    }
}

int startup_run_to_exec(pid_t pid)
{
    return wait_for_trap(pid, PTRACE_CONT, PTRACE_EVENT_EXEC);
}

static int resume(pid_t pid, enum __ptrace_request resumption)
{
    request(resumption, pid, 0, 0);
    return wait_for_trap(pid, resumption, 0);
}

bool startup_run_to(pid_t pid, uint64_t address, int *status)
{
    uint64_t here = 0, word = 0;
    if (!request(PTRACE_PEEKUSER, pid, RIP_OFFSET, (uintptr_t)&here))
        return false;
    if (here == address) {
        *status = resume(pid, PTRACE_SINGLESTEP);
        if (!WIFSTOPPED(*status))
            return true;
    }
    if (!startup_read_word(pid, address, &word) ||
        !request(PTRACE_POKEDATA, pid, address, (word & ~UINT64_C(0xff)) | BREAKPOINT))
        return false;
    *status = resume(pid, PTRACE_CONT);
    return !WIFSTOPPED(*status) || (request(PTRACE_POKEDATA, pid, address, word) &&
                                    request(PTRACE_POKEUSER, pid, RIP_OFFSET, address));
}

void startup_let_go(pid_t pid)
{
    request(PTRACE_DETACH, pid, 0, 0);
}
