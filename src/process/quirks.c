#include "process/quirks.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "process/debug_registers.h"
#include "process/tracee.h"

#define LONGEST_INSTRUCTION 15
#define CACHE_LINE 64

static pid_t stepper;
static uint64_t stepped_pc;

static const char *tally_path(void)
{
    static const char *path;
    static bool is_known;
    if (!is_known)
        path = secure_getenv(QUIRKS_VARIABLE);
    is_known = true;
    return path;
}

static void tally(const char *quirk)
{
    AUTO_CLOSE int fd = open(tally_path(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        (void)dprintf(fd, "%s\n", quirk);
}

static uint64_t pc_of(pid_t tid)
{
    return (uint64_t)ptrace(PTRACE_PEEKUSER, tid, offsetof(struct user, regs.rip), NULL);
}

static bool is_repeated_string(pid_t tid, uint64_t pc)
{
    static const char prefixes[] = "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3";
    uint8_t bytes[LONGEST_INSTRUCTION + 1] = { 0 }, *at = bytes;
    bool repeats = false;
    tracee_read(tid, pc, bytes, LONGEST_INSTRUCTION);
    for (; *at && (strchr(prefixes, *at) || *at >> 4 == 4); at++)
        repeats |= (*at | 1) == 0xf3;
    return repeats && *at >= 0xa4 && *at <= 0xaf && (*at | 1) != 0xa9;
}

static int run_on(pid_t tid, int status, uint64_t pc, int iterations)
{
    for (; iterations && stop_signal(status) == SIGTRAP && pc_of(tid) == pc; iterations--)
        if (ptrace(PTRACE_SINGLESTEP, tid, NULL, NULL) != 0 || waitpid(tid, &status, __WALL) < 0)
            break;
    return status;
}

/* Otherwise the watchpoint was fired by the instruction before, and no CPU would go on. */
static bool has_just_passed_watchpoint(pid_t tid, const struct user_regs_struct *registers)
{
    for (size_t i = 0; i < DEBUG_REGISTER_COUNT; i++) {
        uint64_t near = (uint64_t)ptrace(PTRACE_PEEKUSER, tid, DEBUG_REGISTER_AT(i), NULL);
        near -= 2 * CACHE_LINE;
        if (debug_registers_fired(tid) >> i & 1 &&
            MIN(registers->rdi - near, registers->rsi - near) <= 4 * CACHE_LINE)
            return true;
    }
    return false;
}

static int spoil_watchpoint(pid_t tid, int status, const siginfo_t *info)
{
    struct user_regs_struct registers;
    if (tracee_get_registers(tid, &registers) && is_repeated_string(tid, registers.rip) &&
        has_just_passed_watchpoint(tid, &registers)) {
        tally("late");
        status = run_on(tid, status, registers.rip, QUIRK_LATE_ITERATIONS);
        if (stop_signal(status) == SIGTRAP)
            tracee_set_signal(tid, info);
    }
    tally("empty-dr6");
    ptrace(PTRACE_POKEUSER, tid, DEBUG_REGISTER_AT(DEBUG_STATUS), NULL);
    return status;
}

void quirks_before_step(pid_t tid)
{
    if (!tally_path())
        return;
    tally("step");
    stepper = tid;
    stepped_pc = pc_of(tid);
}

int quirks_after_stop(pid_t tid, int status)
{
    siginfo_t info;
    bool has_stepped = tid == stepper;
    if (has_stepped)
        stepper = 0;
    if (!tally_path() || stop_signal(status) != SIGTRAP || !tracee_get_signal(tid, &info))
        return status;
    if (info.si_code == TRAP_HWBKPT)
        return spoil_watchpoint(tid, status, &info);
    if (!has_stepped || pc_of(tid) != stepped_pc || !is_repeated_string(tid, stepped_pc))
        return status;
    tally("long-step");
    return run_on(tid, status, stepped_pc, QUIRK_STEP_ITERATIONS - 1);
}
