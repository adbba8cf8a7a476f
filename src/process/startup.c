#include "process/startup.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#define BREAKPOINT 0xcc
#define HALT 0xf4
#define RIP_OFFSET offsetof(struct user_regs_struct, rip)
#define DEBUG_REGISTER(number) offsetof(struct user, u_debugreg[number])
#define DEBUG_CONTROL DEBUG_REGISTER(7)
#define BREAK_AT_REGISTER_0 1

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
static int wait_for_stop(pid_t pid, enum __ptrace_request resumption, int signal, int event)
{
    for (;;) {
        int status = 0;
        if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || !WIFSTOPPED(status))
            return status;
        int number = WSTOPSIG(status);
        if (number == signal && status >> 16 == event)
            return status;
        request(resumption, pid, 0, status >> 16 || number == SIGCONT ? 0 : (uint64_t)number);
    }
}

int startup_run_to_exec(pid_t pid)
{
    return wait_for_stop(pid, PTRACE_CONT, SIGTRAP, PTRACE_EVENT_EXEC);
}

static int resume(pid_t pid, enum __ptrace_request resumption, int passed, int awaited)
{
    request(resumption, pid, 0, (uint64_t)passed);
    return wait_for_stop(pid, resumption, awaited, 0);
}

static bool stands_at(pid_t pid, uint64_t address)
{
    uint64_t here = 0;
    return request(PTRACE_PEEKUSER, pid, RIP_OFFSET, (uintptr_t)&here) && here == address;
}

/* Not an int3: if any tracer has a uprobe at this place in the file, the kernel may swallow one. */
static bool run_to_patch(pid_t pid, uint64_t address, uint64_t word, int *status)
{
    if (!request(PTRACE_POKEDATA, pid, address, (word & ~UINT64_C(0xff)) | HALT))
        return false;
    *status = resume(pid, PTRACE_CONT, 0, SIGSEGV);
    while (WIFSTOPPED(*status) && !stands_at(pid, address))
        *status = resume(pid, PTRACE_CONT, SIGSEGV, SIGSEGV);
    return !WIFSTOPPED(*status) || request(PTRACE_POKEDATA, pid, address, word);
}

bool startup_run_to(pid_t pid, uint64_t address, int *status)
{
    if (stands_at(pid, address)) {
        *status = resume(pid, PTRACE_SINGLESTEP, 0, SIGTRAP);
        if (!WIFSTOPPED(*status))
            return true;
    }
    uint64_t word = 0;
    if (!startup_read_word(pid, address, &word))
        return false;
    /* A uprobe's int3 may go at any time, so it is left alone. A debug register costs 20 ms. */
    if ((uint8_t)word != BREAKPOINT || !request(PTRACE_POKEUSER, pid, DEBUG_REGISTER(0), address) ||
        !request(PTRACE_POKEUSER, pid, DEBUG_CONTROL, BREAK_AT_REGISTER_0))
        return run_to_patch(pid, address, word, status);
    *status = resume(pid, PTRACE_CONT, 0, SIGTRAP);
    return !WIFSTOPPED(*status) || request(PTRACE_POKEUSER, pid, DEBUG_CONTROL, 0);
}

void startup_let_go(pid_t pid)
{
    request(PTRACE_DETACH, pid, 0, 0);
}
