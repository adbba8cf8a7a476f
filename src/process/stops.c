#include "process/stops.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"

#define RESTART_UNLESS_HANDLED 514 /* the kernel's ERESTARTNOHAND */
#define FIELD_PARENT 4
#define SEIZE_TRIES 8
#define ROUNDS_OF_YIELDING 50
#define ROUNDS_BETWEEN_CHECKS 256
#define REAPING_INTERVAL_NS (20 * NS_PER_MS)

bool stops_seize(pid_t tid, unsigned options)
{
    /* During each exec, the number may lead to the thread that is being replaced. */
    for (int tries = 0; tries < SEIZE_TRIES; tries++)
        if (syscall(SYS_ptrace, PTRACE_SEIZE, tid, 0, options | PTRACE_O_TRACESYSGOOD) == 0)
            return true;
    return false;
}

static bool is_dismissed_soon(struct reaper *reaper)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    uint64_t ns = (uint64_t)until.tv_nsec + REAPING_INTERVAL_NS;
    until = (struct timespec){ until.tv_sec + (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
    return sem_clockwait(&reaper->dismissal, CLOCK_MONOTONIC, &until) == 0;
}

static void *reap(void *context)
{
    struct reaper *reaper = context;
    while (!is_dismissed_soon(reaper)) {
        AUTO_ARENA struct arena arena = { 0 };
        thread_list tids = threads_of(&arena, reaper->pid);
        VEC_EACH (tid, &tids)
            if (*tid != reaper->pid && tracee_state(*tid) == 'Z')
                waitpid(*tid, NULL, WNOHANG | __WALL);
    }
    return NULL;
}

int reaper_start(struct reaper *reaper, pid_t pid)
{
    reaper->pid = pid;
    sem_init(&reaper->dismissal, false, 0);
    return pthread_create(&reaper->thread, NULL, reap, reaper);
}

void reaper_stop(struct reaper *reaper)
{
    sem_post(&reaper->dismissal);
    pthread_join(reaper->thread, NULL);
    sem_destroy(&reaper->dismissal);
}

static long yama_scope(struct arena *arena)
{
    struct file_contents text;
    struct error ignored;
    return file_read(arena, "/proc/sys/kernel/yama/ptrace_scope", KIB, &text, &ignored)
               ? strtol(text.bytes, NULL, 10)
               : 0;
}

bool stops_refusal(pid_t pid, int cause, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    long tracer = strtol(status_field(&arena, pid, "TracerPid"), NULL, 10);
    long scope = yama_scope(&arena);
    if (cause != EPERM)
        return fail(err, NOWHERE, cause, "cannot attach to pid %d with ptrace", pid);
    if (tracer)
        return fail(err, NOWHERE, 0, "pid %d is already held with ptrace, by pid %ld", pid, tracer);
    if (scope && (scope > 2 || geteuid() != 0))
        return fail(err, NOWHERE, 0,
                    "Yama forbids attaching to pid %d, as kernel.yama.ptrace_scope is %ld%s", pid,
                    scope,
                    scope == 1   ? "; start the program with -c, or have CAP_SYS_PTRACE"
                    : scope == 2 ? "; that needs CAP_SYS_PTRACE"
                                 : "");
    return fail(err, NOWHERE, 0,
                "attaching to pid %d with ptrace is not permitted; that needs to be its user, or "
                "CAP_SYS_PTRACE",
                pid);
}

enum stop_outcome stops_poll(pid_t tid, int *status)
{
    siginfo_t info = { 0 };
    if (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0)
        return STOP_GONE;
    if (!info.si_pid)
        return STOP_NOT_YET;
    bool has_stopped = info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED;
    if (!has_stopped && tracee_stat_field(tid, FIELD_PARENT) == (uint64_t)getpid()) {
        AUTO_ARENA struct arena arena = { 0 };
        if (strtol(status_field(&arena, tid, "Tgid"), NULL, 10) == tid)
            return STOP_GONE;
    }
    pid_t reported = waitpid(tid, status, WNOHANG | WUNTRACED | __WALL);
    if (reported == 0)
        return STOP_NOT_YET;
    return reported > 0 && WIFSTOPPED(*status) ? STOP_SEEN : STOP_GONE;
}

void stops_pause(unsigned round)
{
    if (round < ROUNDS_OF_YIELDING)
        sched_yield();
    else
        usleep(MIN(round, 1000));
}

enum stop_outcome stops_wait(pid_t tid, int *status)
{
    uint64_t since_ns = monotonic_ns();
    for (unsigned round = 1;; round++) {
        enum stop_outcome outcome = stops_poll(tid, status);
        if (outcome != STOP_NOT_YET || monotonic_ns() - since_ns > STOP_PATIENCE_NS)
            return outcome;
        /* The end of a process's first thread is not reported before that of the others. */
        if (round % ROUNDS_BETWEEN_CHECKS == 0 && tracee_state(tid) == 'Z')
            return STOP_GONE;
        stops_pause(round);
    }
}

void stops_hide(pid_t tid)
{
    struct user_regs_struct registers;
    if (!tracee_get_registers(tid, &registers) || (int64_t)registers.orig_rax < 0 ||
        registers.orig_rax == SYS_close || (int64_t)registers.rax != -EINTR)
        return;
    registers.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    tracee_set_registers(tid, &registers);
}

thread_list threads_of(struct arena *arena, pid_t pid)
{
    thread_list tids = { 0 };
    DIR *directory = opendir(arena_printf(arena, "/proc/%d/task", pid));
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (entry->d_name[0] != '.')
            VEC_PUSH(arena, &tids, (pid_t)strtol(entry->d_name, NULL, 10));
    if (directory)
        closedir(directory);
    return tids;
}

const char *status_field(struct arena *arena, pid_t tid, const char *name)
{
    struct file_contents text;
    struct error ignored;
    if (!file_read(arena, arena_printf(arena, "/proc/%d/status", tid), MIB, &text, &ignored))
        return "";
    const char *line = strstr(text.bytes, arena_printf(arena, "\n%s:\t", name));
    if (!line)
        return "";
    line = strchr(line, '\t') + 1;
    return arena_strndup(arena, line, strcspn(line, "\n"));
}

pid_t innermost_id(pid_t tid)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *ids = status_field(&arena, tid, "NSpid"), *last = strrchr(ids, '\t');
    return ids[0] ? (pid_t)strtol(last ? last : ids, NULL, 10) : tid;
}

bool has_foreign_seccomp(pid_t pid)
{
    AUTO_ARENA struct arena arena = { 0 };
    const char *mode = status_field(&arena, pid, "Seccomp");
    return mode[0] == '1' ||
           (mode[0] == '2' && strcmp(status_field(&arena, pid, "Seccomp_filters"),
                                     status_field(&arena, getpid(), "Seccomp_filters")) != 0);
}
