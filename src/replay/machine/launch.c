#include "replay/machine/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "process/tracee.h"
#include "replay/agent/addresses.h"

#define LOAD(member, word) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member) + 4 * (word))
#define IF_EQUAL(value, then, otherwise) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then, otherwise)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define TRACE_UNLESS_AGENT                                                                      \
    LOAD(instruction_pointer, 0), IF_EQUAL(AGENT_UNTRACED, 0, 2), LOAD(instruction_pointer, 1), \
        IF_EQUAL(0, 1, 0), RETURN(SECCOMP_RET_TRACE)
#define ALLOW(name) IF_EQUAL(SYS_##name, 0, 1), RETURN(SECCOMP_RET_ALLOW)

static const struct sock_filter command_filter[] = { TRACE_UNLESS_AGENT,
                                                     RETURN(SECCOMP_RET_ALLOW) };

static const struct sock_filter host_filter[] = {
    TRACE_UNLESS_AGENT, LOAD(nr, 0),     ALLOW(mmap),
    ALLOW(munmap),      ALLOW(mprotect), ALLOW(mremap),
    ALLOW(madvise),     ALLOW(clone),    RETURN(SECCOMP_RET_KILL_PROCESS),
};

struct plan {
    char *const *argv;
    struct sock_fprog filter;
    const struct surroundings *surroundings; /* NULL for a host */
    bool varies_layout;
    int store;
};

struct report {
    int cause;
    bool is_from_exec;
};

unsigned surroundings_enter(struct surroundings *saved)
{
    unsigned cpu = (unsigned)MAX(sched_getcpu(), 0);
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_getaffinity(0, sizeof(saved->cpus), &saved->cpus) != 0)
        saved->cpus = only;
    sched_setaffinity(0, sizeof(only), &only);
    getrlimit(RLIMIT_NOFILE, &saved->descriptors);
    rlim_t most = saved->descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
    return cpu;
}

void surroundings_leave(const struct surroundings *saved)
{
    sched_setaffinity(0, sizeof(saved->cpus), &saved->cpus);
    setrlimit(RLIMIT_NOFILE, &saved->descriptors);
}

static _Noreturn void become(const struct plan *plan, int channel)
{
    char go;
    if (read(channel, &go, 1) != 1)
        _exit(EXIT_FAILURE);
    if (plan->surroundings) {
        setrlimit(RLIMIT_NOFILE, &plan->surroundings->descriptors);
        /* Only for speed, so it may fail: processes with one layout share their translations. */
        if (!plan->varies_layout)
            personality((unsigned)personality(UINT32_MAX) | ADDR_NO_RANDOMIZE);
    } else {
        setsid();
        close_range(0, UINT32_MAX, CLOSE_RANGE_CLOEXEC);
        dup2(plan->store, HOST_STORE_FD);
        fcntl(HOST_STORE_FD, F_SETFD, 0);
        setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
    }
    struct report report = { 0 };
    /* Without the flag, older kernels slow the program down with defences against Spectre. */
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                &plan->filter) == 0) {
        report.is_from_exec = true;
        execvp(plan->argv[0], plan->argv);
    }
    report.cause = errno;
    send(channel, &report, sizeof(report), MSG_NOSIGNAL);
    _exit(EXIT_FAILURE);
}

static bool reaches_exec(pid_t pid)
{
    for (;;) {
        int status = tracee_wait(pid);
        if (stop_event(status) == PTRACE_EVENT_EXEC)
            return true;
        if (!WIFSTOPPED(status))
            return false;
        tracee_resume(pid, PTRACE_CONT, stop_signal(status));
    }
}

static pid_t launch(const struct plan *plan, bool *cannot_run, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        error_set(err, NOWHERE, errno, "cannot make a socket");
        return -1;
    }
    AUTO_CLOSE int ours = ends[0], theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        become(plan, theirs);
    }
    if (pid < 0) {
        error_set(err, NOWHERE, errno, "cannot fork");
        return -1;
    }
    close_fd(&theirs);
    if (!tracee_seize(pid, err)) {
        kill(pid, SIGKILL);
        tracee_wait(pid);
        return -1;
    }
    send(ours, "", 1, MSG_NOSIGNAL);
    if (reaches_exec(pid))
        return pid;
    struct report report = { 0 };
    if (read(ours, &report, sizeof(report)) != sizeof(report))
        error_set(err, NOWHERE, 0, "%s was killed before it began", plan->argv[0]);
    else if (report.is_from_exec)
        error_set(err, NOWHERE, report.cause, "cannot run %s", plan->argv[0]);
    else
        error_set(err, NOWHERE, report.cause, "cannot install a seccomp filter");
    *cannot_run = report.is_from_exec;
    return -1;
}

pid_t launch_command(char *const *argv, const struct surroundings *surroundings, bool varies_layout,
                     bool *cannot_run, struct error *err)
{
    struct sock_fprog filter = { COUNT_OF(command_filter), (struct sock_filter *)command_filter };
    return launch(&(struct plan){ argv, filter, surroundings, varies_layout }, cannot_run, err);
}

pid_t launch_host(int store, struct error *err)
{
    /* Any program would do: it is unmapped before its first instruction. */
    char path[] = "/proc/self/exe", *argv[] = { path, NULL };
    struct sock_fprog filter = { COUNT_OF(host_filter), (struct sock_filter *)host_filter };
    bool cannot_run;
    return launch(&(struct plan){ argv, filter, .store = store }, &cannot_run, err);
}
