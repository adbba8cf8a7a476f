/* Has a process make system calls of ours. */
#include <assert.h>
#include <errno.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "replay/machine/task.h"

#define USER_CODE_SEGMENT 0x33

/* Runs from `registers` to the agent's trap, and leaves there what the registers then hold. */
static bool run_to_trap(pid_t host, struct user_regs_struct *registers)
{
    uint64_t mask = tracee_get_mask(host);
    bool has_trapped = false, was_told_to_stop = false;
    tracee_set_mask(host, UINT64_MAX);
    registers->orig_rax = UINT64_MAX;
    tracee_set_registers(host, registers);
    while (!has_trapped) {
        tracee_resume(host, PTRACE_CONT, 0);
        int status = tracee_wait(host), signal = stop_signal(status);
        tracee_get_registers(host, registers);
        if (stop_is_final(status) || (signal && signal != SIGSTOP))
            break;
        was_told_to_stop |= signal == SIGSTOP;
        has_trapped = stop_event(status) == PTRACE_EVENT_SECCOMP && registers->rip == AGENT_TRAPPED;
    }
    tracee_set_mask(host, mask);
    if (was_told_to_stop)
        kill(host, SIGSTOP);
    return has_trapped;
}

void batch_add(struct agent_batch *batch, struct agent_call call)
{
    assert(batch->count < BATCH_LIMIT);
    batch->calls[batch->count++] = call;
}

bool task_call(struct task *task, struct agent_batch *batch)
{
    size_t size = offsetof(struct agent_batch, calls) + batch->count * sizeof(batch->calls[0]);
    struct user_regs_struct registers = task->host_registers;
    registers.rip = AGENT_BATCH;
    registers.eflags = 0;
    return task_write(task, AGENT_CALLS, batch, size) == size &&
           run_to_trap(task->host, &registers) && task_read(task, AGENT_CALLS, batch, size) == size;
}

int64_t task_call_one(struct task *task, struct agent_call call)
{
    struct agent_batch batch = { 1, { call } };
    return task_call(task, &batch) ? batch.calls[0].result : -ESRCH;
}

/* Gives 0, or an errno. */
static int attach_agent(struct task *task, int segment)
{
    /* mov al, SYS_shmat; syscall; jmp rbx. The kernel has yet to put execve's result in rax. */
    static const uint8_t code[] = { 0xb0, SYS_shmat, 0x0f, 0x05, 0xff, 0xe3 };
    uint8_t original[sizeof(code)];
    struct user_regs_struct registers = task->host_registers;
    uint64_t entry = registers.rip;
    registers.rax = 0;
    registers.rdi = (unsigned)segment;
    registers.rsi = RESERVED_START;
    registers.rdx = SHM_RDONLY | SHM_EXEC;
    registers.rbx = AGENT_BOOT;
    if (task_read(task, entry, original, sizeof(code)) != sizeof(code) ||
        task_write(task, entry, code, sizeof(code)) != sizeof(code))
        return EPERM;
    bool has_trapped = run_to_trap(task->host, &registers);
    task_write(task, entry, original, sizeof(code));
    int64_t result = (int64_t)(has_trapped ? registers.rbx : registers.rax);
    if (result == AGENT_STATE)
        return 0;
    return result < 0 ? (int)-result : ESRCH;
}

/* For a program that root started, and that has since become another user. */
static bool hand_over(int segment, pid_t host)
{
    char path[32];
    struct stat status;
    struct shmid_ds description;
    (void)snprintf(path, sizeof(path), "/proc/%d", host);
    if (stat(path, &status) != 0 || shmctl(segment, IPC_STAT, &description) != 0)
        return false;
    description.shm_perm.uid = status.st_uid;
    return shmctl(segment, IPC_SET, &description) == 0;
}

bool task_boot(struct task *task, struct cache *cache, struct error *err)
{
    space_release(task->space);
    task->space = space_new(cache, task->host);
    if (task->space->memory < 0 || !task_import_registers(task))
        return fail(err, NOWHERE, errno, "cannot reach the memory of pid %d", task->host);
    if (task->host_registers.cs != USER_CODE_SEGMENT)
        return fail(err, NOWHERE, 0, "32-bit programs are not supported");
    task->registers.general.r[RAX] = 0;

    int cause = attach_agent(task, cache_segment(cache));
    if (cause == EACCES && hand_over(cache_segment(cache), task->host))
        cause = attach_agent(task, cache_segment(cache));
    if (cause)
        return fail(err, NOWHERE, cause,
                    "cannot map the code cache at 0x%x-0x%x in pid %d (it needs that range, room "
                    "under RLIMIT_AS, and our IPC namespace)",
                    RESERVED_START, RESERVED_END, task->host);
    return true;
}
