#include "../unit.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/file.h"
#include "process/child.h"

#define PATIENCE_MS 20000

static struct child *start(const char *command)
{
    struct error err;
    struct child *child = child_start(command, &err);
    if (!child)
        fail_test("%s", err.text);
    return child;
}

static struct child *start_released(const char *command)
{
    struct error err;
    struct child *child = start(command);
    assert_true(child_release(child, &err));
    return child;
}

static void await_end(struct child *child)
{
    struct pollfd watch = { .fd = child_fd(child), .events = POLLIN };
    assert_int_equal(poll(&watch, 1, PATIENCE_MS), 1);
    assert_true(child_has_ended(child));
}

static void assert_ends(const char *command, const char *how)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct child *child = start_released(command);
    await_end(child);
    assert_string_equal(child_describe_end(child, &arena),
                        arena_printf(&arena, "pid %d %s", child_pid(child), how));
    child_close(child);
}

static const char *read_status(struct arena *arena, const struct child *child)
{
    struct file_contents status;
    struct error err;
    const char *path = arena_printf(arena, "/proc/%d/status", child_pid(child));
    assert_true(file_read(arena, path, MIB, &status, &err));
    return status.bytes;
}

static void assert_refused(const char *command, int cause, const char *text)
{
    struct error err;
    assert_null(child_start(command, &err));
    assert_int_equal(err.cause, cause);
    assert_contains(err.text, text);
}

TEST(command_is_held_until_released)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct child *child = start("true");
    assert_contains(read_status(&arena, child), "T (stopped)");
    assert_false(child_has_ended(child));
    struct error err;
    assert_true(child_release(child, &err));
    await_end(child);
    child_close(child);
}

TEST(first_system_call_is_execve)
{
    struct child *child = start("true");
    pid_t pid = child_pid(child);
    assert_int_equal(ptrace(PTRACE_SEIZE, pid, 0, PTRACE_O_TRACESYSGOOD), 0);
    int status;
    while (waitpid(pid, &status, 0) == pid && WSTOPSIG(status) != (SIGTRAP | 0x80))
        assert_int_equal(ptrace(PTRACE_SYSCALL, pid, 0, 0), 0);
    struct user_regs_struct registers;
    assert_int_equal(ptrace(PTRACE_GETREGS, pid, 0, &registers), 0);
    assert_int_equal(registers.orig_rax, SYS_execve);
    child_close(child);
}

TEST(end_is_described)
{
    assert_ends("true", "has exited");
    assert_ends(" sh -c 'exit 3'", "exited with status 3");
    assert_ends("/bin/sh -c 'kill -TERM $$'", "terminated by SIGTERM");
}

TEST(command_gets_default_signals)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    (void)signal(SIGUSR2, SIG_IGN);
    assert_ends("sh -c 'kill -USR1 $$'", "terminated by SIGUSR1");
    assert_ends("sh -c 'kill -USR2 $$'", "terminated by SIGUSR2");
}

TEST(end_is_seen_with_sigchld_ignored)
{
    (void)signal(SIGCHLD, SIG_IGN);
    assert_ends("true", "has exited");
    (void)signal(SIGCHLD, SIG_DFL);
}

TEST(bad_command_is_refused_at_once)
{
    assert_refused("no-such-program-anywhere -l", ENOENT, "no-such-program-anywhere");
    assert_refused("./no-such-program", ENOENT, "./no-such-program");
    assert_refused("/etc/passwd", EACCES, "/etc/passwd");
    assert_refused("/usr", EISDIR, "/usr");
    assert_refused("  ", 0, "empty");
    assert_refused("echo 'a", 0, "no closing");
}

TEST(failed_execve_is_reported)
{
    char path[] = "/tmp/unstir-child-XXXXXX";
    int fd = mkstemp(path);
    assert_int_equal(write(fd, "junk", 4), 4);
    assert_int_equal(fchmod(fd, S_IRWXU), 0);
    close(fd);
    struct child *child = start(path);
    struct error err;
    bool released = child_release(child, &err);
    unlink(path);
    assert_false(released);
    assert_int_equal(err.cause, ENOEXEC);
    child_close(child);
}

TEST(closing_ends_a_command)
{
    struct child *children[] = { start("sleep 60"), start_released("sleep 60") };
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        pid_t pid = child_pid(children[i]);
        child_close(children[i]);
        assert_int_equal(kill(pid, 0), -1);
    }
}

TEST(held_command_dies_with_its_tracer)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t tracer = fork();
    if (tracer == 0) {
        pid_t held = child_pid(start("sleep 60"));
        (void)!write(ends[1], &held, sizeof(held));
        pause();
    }
    pid_t held;
    assert_int_equal(read(ends[0], &held, sizeof(held)), sizeof(held));
    struct error err;
    struct child *watched = child_attach(held, &err);
    kill(tracer, SIGKILL);
    waitpid(tracer, NULL, 0);
    await_end(watched);
    child_close(watched);
    close(ends[0]);
    close(ends[1]);
}

TEST(attached_process_is_left_alone)
{
    struct child *owner = start_released("sleep 60");
    struct error err;
    struct child *attached = child_attach(child_pid(owner), &err);
    assert_true(child_release(attached, &err));
    assert_false(child_has_ended(attached));
    child_close(attached);

    AUTO_ARENA struct arena arena = { 0 };
    kill(child_pid(owner), SIGTERM);
    await_end(owner);
    assert_contains(child_describe_end(owner, &arena), "SIGTERM");
    child_close(owner);
}

TEST(missing_process_is_refused)
{
    struct error err;
    assert_null(child_attach(INT32_MAX, &err));
    assert_int_equal(err.cause, ESRCH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_is_held_until_released),
        cmocka_unit_test(first_system_call_is_execve),
        cmocka_unit_test(end_is_described),
        cmocka_unit_test(command_gets_default_signals),
        cmocka_unit_test(end_is_seen_with_sigchld_ignored),
        cmocka_unit_test(bad_command_is_refused_at_once),
        cmocka_unit_test(failed_execve_is_reported),
        cmocka_unit_test(closing_ends_a_command),
        cmocka_unit_test(held_command_dies_with_its_tracer),
        cmocka_unit_test(attached_process_is_left_alone),
        cmocka_unit_test(missing_process_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
