/* Shows that the switch bites: what holds on most CPUs does not hold under it. */
#include "../unit.h"

#include <sys/wait.h>

#include "base/file.h"
#include "process/debug_registers.h"
#include "process/quirks.h"
#include "process/tracee.h"

#define COUNT 1000
#define WATCHED 500

static _Alignas(64) uint8_t filled[COUNT];
static char tally[] = "/tmp/quirks-XXXXXX";

/* A child that stands before a `rep stosb`. */
static pid_t start_filler(void)
{
    pid_t pid = fork();
    if (!pid) {
        void *to = filled;
        size_t count = COUNT;
        ptrace(PTRACE_TRACEME, 0, NULL, NULL);
        __asm__ volatile("int3; rep stosb" : "+D"(to), "+c"(count) : "a"(1) : "memory");
        _exit(0);
    }
    assert_int_equal(stop_signal(tracee_wait(pid)), SIGTRAP);
    return pid;
}

static uint64_t iterations_after(pid_t pid, enum __ptrace_request how)
{
    struct user_regs_struct registers;
    assert_true(tracee_resume(pid, how, 0));
    assert_int_equal(stop_signal(tracee_wait(pid)), SIGTRAP);
    assert_true(tracee_get_registers(pid, &registers));
    return COUNT - registers.rcx;
}

static void finish(pid_t pid, const char *quirks)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents text;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    assert_true(file_read(&arena, tally, KIB, &text, &(struct error){ 0 }));
    assert_string_equal(text.bytes, quirks);
    assert_int_equal(truncate(tally, 0), 0);
}

TEST(a_step_runs_many_iterations)
{
    pid_t pid = start_filler();
    assert_true(iterations_after(pid, PTRACE_SINGLESTEP) >= QUIRK_STEP_ITERATIONS);
    finish(pid, "step\nlong-step\n");
}

TEST(a_watchpoint_comes_late_and_is_not_named)
{
    pid_t pid = start_filler();
    struct debug_registers wanted = { 1, { { (uintptr_t)&filled[WATCHED], 1 } } };
    if (!debug_registers_set(pid, &(struct debug_registers){ 0 }, &wanted)) {
        finish(pid, "");
        skip();
    }
    assert_true(iterations_after(pid, PTRACE_CONT) > WATCHED + QUIRK_LATE_ITERATIONS);
    assert_int_equal(debug_registers_fired(pid), 0);
    finish(pid, "late\nempty-dr6\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_runs_many_iterations),
        cmocka_unit_test(a_watchpoint_comes_late_and_is_not_named),
    };
    close(mkstemp(tally));
    setenv(QUIRKS_VARIABLE, tally, 1);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(tally);
    return failures;
}
