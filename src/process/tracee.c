#include "process/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "process/quirks.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define STAT_SIZE 1024
#define STAT_STATE_FIELD 3
#define STATUS_SIZE 16384

bool tracee_seize(pid_t tid, struct error *err)
{
    long options = PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACESECCOMP |
                   PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                   PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, tid, NULL, options) != 0)
        return fail(err, NOWHERE, errno,
                    "cannot use ptrace on a child (is this process being traced itself, or is "
                    "kernel.yama.ptrace_scope above 1?)");
    return true;
}

bool tracee_resume(pid_t tid, enum __ptrace_request how, int signal)
{
    if (how == PTRACE_SINGLESTEP)
        quirks_before_step(tid);
    return ptrace(how, tid, NULL, (long)signal) == 0;
}

int tracee_wait(pid_t tid)
{
    int status;
    while (waitpid(tid, &status, __WALL) < 0)
        if (errno != EINTR)
            return SIGKILL;
    return quirks_after_stop(tid, status);
}

bool tracee_get_registers(pid_t tid, struct user_regs_struct *registers)
{
    return ptrace(PTRACE_GETREGS, tid, NULL, registers) == 0;
}

bool tracee_set_registers(pid_t tid, const struct user_regs_struct *registers)
{
    return ptrace(PTRACE_SETREGS, tid, NULL, registers) == 0;
}

bool tracee_get_signal(pid_t tid, siginfo_t *info)
{
    return ptrace(PTRACE_GETSIGINFO, tid, NULL, info) == 0;
}

bool tracee_set_signal(pid_t tid, const siginfo_t *info)
{
    return ptrace(PTRACE_SETSIGINFO, tid, NULL, info) == 0;
}

uint64_t tracee_get_mask(pid_t tid)
{
    uint64_t mask = 0;
    ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask);
    return mask;
}

void tracee_set_mask(pid_t tid, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
}

uint64_t tracee_event_message(pid_t tid)
{
    unsigned long message = 0;
    ptrace(PTRACE_GETEVENTMSG, tid, NULL, &message);
    return message;
}

int stop_event(int status)
{
    return WIFSTOPPED(status) ? status >> 16 : 0;
}

bool stop_is_syscall(int status)
{
    return WIFSTOPPED(status) && WSTOPSIG(status) == SYSCALL_STOP;
}

int stop_signal(int status)
{
    return WIFSTOPPED(status) && !stop_event(status) && !stop_is_syscall(status) ? WSTOPSIG(status)
                                                                                 : 0;
}

bool stop_is_final(int status)
{
    return !WIFSTOPPED(status) || stop_event(status) == PTRACE_EVENT_EXIT;
}

static int open_proc(pid_t tid, const char *name, int access)
{
    char path[64];
    (void)snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
    return open(path, access | O_CLOEXEC);
}

static void read_proc(pid_t tid, const char *name, char *text, size_t size)
{
    AUTO_CLOSE int fd = open_proc(tid, name, O_RDONLY);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    text[MAX(length, 0)] = '\0';
}

static const char *find_stat_field(pid_t tid, int field, char text[STAT_SIZE])
{
    read_proc(tid, "stat", text, STAT_SIZE);
    const char *at = strrchr(text, ')');
    for (int i = STAT_STATE_FIELD; at && i <= field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : NULL;
}

char tracee_state(pid_t tid)
{
    char text[STAT_SIZE];
    const char *field = find_stat_field(tid, STAT_STATE_FIELD, text);
    return (char)(field ? *field : 'X');
}

uint64_t tracee_stat_field(pid_t tid, int field)
{
    char text[STAT_SIZE];
    const char *digits = find_stat_field(tid, field, text);
    return digits ? strtoull(digits, NULL, 10) : 0;
}

static uint64_t status_mask(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

enum disposition tracee_disposition(pid_t tid, int signal)
{
    char status[STATUS_SIZE];
    read_proc(tid, "status", status, sizeof(status));
    uint64_t bit = SIGNAL_BIT(signal);
    uint64_t harmless =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    uint64_t stopping =
        SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU);
    if (bit & status_mask(status, "\nSigCgt:"))
        return SIGNAL_HANDLED;
    if (bit & (status_mask(status, "\nSigIgn:") | harmless))
        return SIGNAL_IGNORED;
    return bit & stopping ? SIGNAL_STOPS : SIGNAL_KILLS;
}

pid_t tracee_own_id(pid_t tid)
{
    char status[STATUS_SIZE];
    read_proc(tid, "status", status, sizeof(status));
    const char *line = strstr(status, "\nNSpid:");
    const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n")) : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : tid;
}

int memory_open(pid_t tid)
{
    return open_proc(tid, "mem", O_RDWR);
}

static size_t count_of(ssize_t result)
{
    return result < 0 ? 0 : (size_t)result;
}

size_t memory_read(int memory, uint64_t address, void *bytes, size_t size)
{
    return count_of(pread(memory, bytes, size, (off_t)address));
}

size_t memory_write(int memory, uint64_t address, const void *bytes, size_t size)
{
    return count_of(pwrite(memory, bytes, size, (off_t)address));
}

size_t tracee_read(pid_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec here = { bytes, size }, there = { (void *)address, size };
    return count_of(process_vm_readv(tid, &here, 1, &there, 1, 0));
}

size_t tracee_write(pid_t tid, uint64_t address, const void *bytes, size_t size)
{
    struct iovec here = { (void *)bytes, size }, there = { (void *)address, size };
    return count_of(process_vm_writev(tid, &here, 1, &there, 1, 0));
}
