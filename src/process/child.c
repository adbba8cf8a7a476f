#include "process/child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "process/startup.h"
#include "process/words.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define STATUS_CANNOT_EXECUTE 127

struct child {
    pid_t pid;
    int pidfd;
    int exec_errors; /* while held: a pipe that carries errno if execve() fails; otherwise -1 */
    bool is_ours;    /* we started it */
    bool is_traced;  /* it is held by ptrace, after its execve() */
    bool has_ended;
    int wait_status;
    const char *path; /* of the command's program */
    struct arena arena;
};

/* 0 if the file can be executed, or else the reason. */
static int why_not_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return access(path, X_OK) == 0 ? 0 : errno;
}

/* Searching here, not in execvp(), reports a mistake early and keeps failed calls out of traces. */
static bool find_program(struct child *child, const char *name, struct error *err)
{
    if (strchr(name, '/')) {
        child->path = name;
        int cause = why_not_executable(name);
        return cause == 0 || fail(err, NOWHERE, cause, "failed to execute %s", name);
    }
    const char *search = getenv("PATH");
    char *directories = arena_strdup(&child->arena, search ? search : DEFAULT_PATH);
    int cause = ENOENT;
    for (const char *directory; (directory = strsep(&directories, ":"));) {
        child->path = arena_printf(&child->arena, "%s/%s", *directory ? directory : ".", name);
        int reason = why_not_executable(child->path);
        if (reason == 0)
            return true;
        if (reason == EACCES)
            cause = EACCES;
    }
    return fail(err, NOWHERE, cause, "failed to execute %s", name);
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void hold_then_execute(const char *path, char **argv, pid_t parent, int errors)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(STATUS_CANNOT_EXECUTE);
    reset_signals();
    prctl(PR_SET_PTRACER, parent); /* under Yama, this lets in the keeper of inject/keeper.h too */
    kill(getpid(), SIGSTOP);       /* raise() may make further system calls afterwards */
    execve(path, argv, environ);
    int cause = errno;
    (void)!write(errors, &cause, sizeof(cause));
    _exit(STATUS_CANNOT_EXECUTE);
}

/* Whether the command has stopped, if WUNTRACED asks for that, or has ended. */
static bool wait_for(struct child *child, int flags)
{
    int status = 0;
    pid_t result;
    do
        result = waitpid(child->pid, &status, flags);
    while (result < 0 && errno == EINTR);
    /* With SIGCHLD ignored the kernel reaps the command, and the call fails. */
    if (result < 0 || (result > 0 && !WIFSTOPPED(status))) {
        child->has_ended = true;
        child->wait_status = status;
    }
    return result != 0;
}

static bool open_pidfd(struct child *child, struct error *err)
{
    child->pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (child->pidfd >= 0)
        return true;
    if (errno == EINVAL || errno == ENOENT)
        return fail(err, NOWHERE, 0, "failed to grab pid %d: it names a thread, not a process",
                    child->pid);
    return fail(err, NOWHERE, errno, "failed to grab pid %d", child->pid);
}

static bool spawn(struct child *child, const char *command, struct error *err)
{
    struct words argv;
    if (!words_split(&child->arena, command, &argv, err))
        return false;
    if (argv.count == 0)
        return fail(err, NOWHERE, 0, "the command to run is empty");
    if (!find_program(child, argv.items[0], err))
        return false;

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(err, NOWHERE, errno, "cannot start %s", child->path);
    child->exec_errors = ends[0];
    AUTO_CLOSE int errors = ends[1];

    pid_t parent = getpid();
    child->pid = fork();
    if (child->pid < 0)
        return fail(err, NOWHERE, errno, "cannot start %s", child->path);
    if (child->pid == 0)
        hold_then_execute(child->path, argv.items, parent, errors);
    child->is_ours = true;
    wait_for(child, WUNTRACED);
    if (child->has_ended)
        return fail(err, NOWHERE, 0, "%s was killed before it could start", child->path);
    return open_pidfd(child, err);
}

static struct child *child_create(pid_t pid)
{
    struct child *child = must_calloc(1, sizeof(*child));
    *child = (struct child){ .pid = pid, .pidfd = -1, .exec_errors = -1 };
    return child;
}

struct child *child_start(const char *command, struct error *err)
{
    struct child *child = child_create(0);
    if (spawn(child, command, err))
        return child;
    child_close(child);
    return NULL;
}

struct child *child_attach(pid_t pid, struct error *err)
{
    struct child *child = child_create(pid);
    if (open_pidfd(child, err))
        return child;
    child_close(child);
    return NULL;
}

pid_t child_pid(const struct child *child)
{
    return child->pid;
}

int child_fd(const struct child *child)
{
    return child->pidfd;
}

static void send_signal(const struct child *child, int number)
{
    /* The pidfd cannot name a stranger, should the kernel have reaped the command for us. */
    if (child->pidfd >= 0)
        syscall(SYS_pidfd_send_signal, child->pidfd, number, NULL, 0);
    else
        kill(child->pid, number);
}

static bool check_execution(struct child *child, struct error *err)
{
    int cause = 0;
    ssize_t got = TEMP_FAILURE_RETRY(read(child->exec_errors, &cause, sizeof(cause)));
    close_fd(&child->exec_errors);
    return got <= 0 || fail(err, NOWHERE, cause, "failed to execute %s", child->path);
}

bool child_awaits_execution(const struct child *child)
{
    return child->exec_errors >= 0;
}

static bool note_stop(struct child *child, int status, struct error *err)
{
    if (WIFSTOPPED(status))
        return true;
    child->has_ended = true;
    child->wait_status = status;
    return fail(err, NOWHERE, 0, "%s could not start: %s", child->path,
                child_describe_end(child, &child->arena));
}

bool child_execute(struct child *child, struct error *err)
{
    if (!startup_seize(child->pid))
        return fail(err, NOWHERE, errno,
                    "probes in %s need ptrace to hold it once its libraries are loaded",
                    child->path);
    child->is_traced = true;
    send_signal(child, SIGCONT);
    int status = startup_run_to_exec(child->pid);
    bool is_held = note_stop(child, status, err);
    return check_execution(child, err) && is_held;
}

bool child_run_to(struct child *child, uint64_t address, struct error *err)
{
    int status;
    if (!startup_run_to(child->pid, address, &status))
        return fail(err, NOWHERE, errno, "cannot set a breakpoint in %s", child->path);
    return note_stop(child, status, err);
}

bool child_release(struct child *child, struct error *err)
{
    if (child->is_traced)
        startup_let_go(child->pid);
    child->is_traced = false;
    if (!child_awaits_execution(child))
        return true;
    send_signal(child, SIGCONT);
    return check_execution(child, err);
}

bool child_has_ended(struct child *child)
{
    if (child->has_ended)
        return true;
    if (child->is_ours)
        return wait_for(child, WNOHANG);
    struct pollfd watch = { .fd = child->pidfd, .events = POLLIN };
    child->has_ended = poll(&watch, 1, 0) > 0;
    return child->has_ended;
}

const char *describe_end(struct arena *arena, pid_t pid, int status)
{
    if (WIFSIGNALED(status)) {
        const char *name = sigabbrev_np(WTERMSIG(status));
        return name ? arena_printf(arena, "pid %d terminated by SIG%s", pid, name)
                    : arena_printf(arena, "pid %d terminated by signal %d", pid, WTERMSIG(status));
    }
    if (WEXITSTATUS(status) != 0)
        return arena_printf(arena, "pid %d exited with status %d", pid, WEXITSTATUS(status));
    return arena_printf(arena, "pid %d has exited", pid);
}

const char *child_describe_end(const struct child *child, struct arena *arena)
{
    return describe_end(arena, child->pid, child->wait_status);
}

void child_close(struct child *child)
{
    if (!child)
        return;
    if (child->is_ours && !child->has_ended) {
        send_signal(child, SIGKILL);
        wait_for(child, 0);
    }
    close_fd(&child->pidfd);
    close_fd(&child->exec_errors);
    arena_free(&child->arena);
    free(child);
}

bool child_is_held(const struct child *child)
{
    return child->is_traced;
}

bool child_is_command(const struct child *child)
{
    return child->is_ours;
}
