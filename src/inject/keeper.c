#include "inject/keeper.h"

#include <errno.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/stops.h"

#define MOST_BREAKPOINTS 65536
#define BREAKPOINT 0xcc
#define MOST_PENDING_SIGNALS 64
#define OPTIONS \
    (PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACEEXEC)

struct breakpoint {
    uint64_t address, target; /* the address is 0 once it is forgotten */
    uint8_t original;
};

/* It is memory that the two processes share. */
struct keeper {
    pid_t pid, keeper_pid;
    int socket; /* the tracer's end */
    uint64_t live_flag;
    size_t count, armed_count;
    struct breakpoint breakpoints[MOST_BREAKPOINTS];
};

struct keeper *keeper_create(pid_t pid, uint64_t live_flag)
{
    struct keeper *keeper =
        mmap(NULL, sizeof(*keeper), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (keeper == MAP_FAILED)
        return NULL;
    keeper->pid = pid;
    keeper->socket = -1;
    keeper->live_flag = live_flag;
    return keeper;
}

bool keeper_add(struct keeper *keeper, const struct patch *breakpoint, struct error *err)
{
    if (keeper->count == MOST_BREAKPOINTS)
        return fail(err, NOWHERE, 0, "more than %d probes need breakpoints", MOST_BREAKPOINTS);
    keeper->breakpoints[keeper->count] =
        (struct breakpoint){ breakpoint->address, breakpoint->breakpoint_target,
                             breakpoint->original[0] };
    __atomic_store_n(&keeper->count, keeper->count + 1, __ATOMIC_RELEASE);
    return true;
}

static struct breakpoint *find(struct keeper *keeper, uint64_t address)
{
    for (size_t i = 0; i < keeper->count; i++)
        if (keeper->breakpoints[i].address == address)
            return &keeper->breakpoints[i];
    return NULL;
}

void keeper_forget(struct keeper *keeper, uint64_t address)
{
    struct breakpoint *breakpoint = find(keeper, address);
    if (breakpoint)
        breakpoint->address = 0;
}

static void take_out(const struct keeper *keeper, int memory)
{
    for (size_t i = 0; i < keeper->armed_count; i++) {
        const struct breakpoint *breakpoint = &keeper->breakpoints[i];
        uint8_t byte = 0;
        if (memory_read(memory, breakpoint->address, &byte, 1) && byte == BREAKPOINT)
            memory_write(memory, breakpoint->address, &breakpoint->original, 1);
    }
}

static bool take_trap(struct keeper *keeper, pid_t tid)
{
    struct user_regs_struct registers;
    siginfo_t info;
    if (!tracee_get_signal(tid, &info) || info.si_code != SI_KERNEL ||
        !tracee_get_registers(tid, &registers))
        return false;
    const struct breakpoint *breakpoint = find(keeper, registers.rip - 1);
    if (breakpoint)
        registers.rip = breakpoint->target;
    return breakpoint && tracee_set_registers(tid, &registers);
}

static bool awaits_trap(pid_t tid)
{
    siginfo_t pending[MOST_PENDING_SIGNALS];
    struct __ptrace_peeksiginfo_args range = { .nr = MOST_PENDING_SIGNALS };
    long count = syscall(SYS_ptrace, PTRACE_PEEKSIGINFO, tid, &range, pending);
    for (long i = 0; i < count; i++)
        if (pending[i].si_signo == SIGTRAP && pending[i].si_code == SI_KERNEL)
            return true;
    return false;
}

/* Says whether the thread is a child with its own copy of the code, which is then clean. */
static bool clean_if_forked(const struct keeper *keeper, pid_t tid)
{
    if (syscall(SYS_tgkill, keeper->pid, tid, 0) == 0)
        return false;
    AUTO_CLOSE int memory = memory_open(tid);
    uint32_t is_live = 0;
    memory_read(memory, keeper->live_flag, &is_live, sizeof(is_live));
    if (!is_live)
        take_out(keeper, memory);
    return !is_live;
}

static void take_stop(struct keeper *keeper, pid_t tid, int status, bool is_leaving)
{
    int signal = stop_signal(status), event = stop_event(status);
    if (signal == SIGTRAP && take_trap(keeper, tid))
        signal = 0;
    else if (signal || event == PTRACE_EVENT_STOP)
        stops_hide(tid);
    bool is_job_control = event == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    bool is_done =
        event == PTRACE_EVENT_EXEC || (event == PTRACE_EVENT_STOP && clean_if_forked(keeper, tid));
    if (is_done || (is_leaving && !awaits_trap(tid)))
        tracee_resume(tid, PTRACE_DETACH, signal);
    else
        tracee_resume(tid, is_job_control && !is_leaving ? PTRACE_LISTEN : PTRACE_CONT, signal);
}

/* False once no thread is held. */
static bool take_stops(struct keeper *keeper, bool is_leaving)
{
    int status = 0;
    pid_t tid;
    while ((tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        if (WIFSTOPPED(status))
            take_stop(keeper, tid, status, is_leaving);
    return tid == 0;
}

/* Gives 0 or an errno. A thread that a held one starts is held from its birth. */
static int seize_all(const struct keeper *keeper)
{
    for (bool found = true; found;) {
        AUTO_ARENA struct arena arena = { 0 };
        thread_list tids = threads_of(&arena, keeper->pid);
        found = false;
        VEC_EACH (tid, &tids) {
            if (stops_seize(*tid, OPTIONS)) {
                found = true;
                continue;
            }
            int cause = errno;
            char state = tracee_state(*tid);
            found |= state == 'X';
            if (state != 'X' && state != 'Z' &&
                strtol(status_field(&arena, *tid, "TracerPid"), NULL, 10) != getpid())
                return cause;
        }
    }
    return 0;
}

static int take_hold(const struct keeper *keeper)
{
    struct reaper reaper;
    int cause = reaper_start(&reaper, keeper->pid);
    if (cause)
        return cause;
    cause = seize_all(keeper);
    reaper_stop(&reaper);
    return cause;
}

static void put_in(struct keeper *keeper, int memory)
{
    while (keeper->armed_count < __atomic_load_n(&keeper->count, __ATOMIC_ACQUIRE))
        memory_write(memory, keeper->breakpoints[keeper->armed_count++].address,
                     &(uint8_t){ BREAKPOINT }, 1);
}

static void let_go(struct keeper *keeper, int memory)
{
    AUTO_ARENA struct arena arena = { 0 };
    take_out(keeper, memory);
    thread_list tids = threads_of(&arena, keeper->pid);
    VEC_EACH (tid, &tids)
        tracee_resume(*tid, PTRACE_INTERRUPT, 0);
    uint64_t since_ns = monotonic_ns();
    for (unsigned round = 0; take_stops(keeper, true) && monotonic_ns() - since_ns < NS_PER_S;)
        stops_pause(round++);
}

/* Each byte from the tracer asks for the new breakpoints to be put in, and gets an errno back. */
static _Noreturn void keep(struct keeper *keeper, int socket)
{
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    setsid();
    prctl(PR_SET_NAME, "unstir-keeper");
    dup2(socket, 0);
    closefrom(1);

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct pollfd waits[] = { { 0, POLLIN }, { signalfd(-1, &signals, SFD_NONBLOCK), POLLIN } };
    int memory = memory_open(keeper->pid);
    int cause = memory < 0 || waits[1].fd < 0 ? errno : take_hold(keeper);
    for (char request; poll(waits, COUNT_OF(waits), -1) > 0;) {
        struct signalfd_siginfo info;
        (void)!read(waits[1].fd, &info, sizeof(info));
        take_stops(keeper, false);
        if (!waits[0].revents)
            continue;
        if (read(0, &request, 1) != 1)
            break;
        if (!cause)
            put_in(keeper, memory);
        (void)!write(0, &cause, sizeof(cause));
    }
    let_go(keeper, memory);
    _exit(0);
}

static bool start(struct keeper *keeper)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    pid_t pid = fork();
    if (pid == 0)
        keep(keeper, ends[1]);
    keeper->keeper_pid = pid;
    keeper->socket = ends[0];
    close_fd(&ends[1]);
    return pid > 0;
}

bool keeper_arm(struct keeper *keeper, struct error *err)
{
    if (keeper->armed_count == keeper->count)
        return true;
    if (keeper->socket < 0 && !start(keeper))
        return fail(err, NOWHERE, errno, "cannot start a process to serve breakpoints");
    int cause = ECHILD;
    if (send(keeper->socket, "", 1, MSG_NOSIGNAL) == 1)
        (void)!TEMP_FAILURE_RETRY(read(keeper->socket, &cause, sizeof(cause)));
    return !cause || stops_refusal(keeper->pid, cause, err);
}

void keeper_disarm(struct keeper *keeper)
{
    if (keeper->socket < 0)
        return;
    shutdown(keeper->socket, SHUT_WR);
    close_fd(&keeper->socket);
    if (keeper->keeper_pid > 0)
        TEMP_FAILURE_RETRY(waitpid(keeper->keeper_pid, NULL, 0));
    keeper->armed_count = 0;
}

void keeper_close(struct keeper *keeper)
{
    if (!keeper)
        return;
    keeper_disarm(keeper);
    munmap(keeper, sizeof(*keeper));
}
