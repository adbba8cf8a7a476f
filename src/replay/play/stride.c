/* Lets a thread run one stride in its host, and makes sense of whatever stops it. */
#include <inttypes.h>

#include "replay/play/internal.h"

struct strider {
    struct replayer *replayer;
    struct replay_thread *thread;
    struct stride_result result;
    bool is_finishing; /* it is being stepped to the end of an instruction that trapped */
};

static bool is_in_agent(uint64_t address)
{
    return address >= AGENT_C_CODE && address < AGENT_CONFIG;
}

static bool take_breakpoint(struct task *task, const siginfo_t *info)
{
    const struct cache *cache = task->space->cache;
    struct place place = cache_locate(cache, task->host_registers.rip - 1);
    if (info->si_signo != SIGTRAP || info->si_code != SI_KERNEL || !place.is_start ||
        task->host_registers.rip < CACHE_CODE || !cache_has_breakpoint(cache, place.pc))
        return false;
    task->host_registers.rip--;
    return task_settle(task, false);
}

/* The agent has met memory that only we may write, so it leaves the event to us. */
static enum outcome take_over_event(struct task *task)
{
    task->host_registers.rip = AGENT_TRAP;
    task_abandon_call(task);
    return RUNS_ON;
}

/* A translation may go on after its access. What remains is our own code, and has no `rep`. */
static enum outcome finish_instruction(struct strider *strider)
{
    struct task *task = &strider->thread->task;
    if (task_settle(task, false))
        return RAN;
    strider->is_finishing = task->host_registers.rip != AGENT_ENTER;
    if (!strider->is_finishing)
        task_write(task, STATE_MUST_STOP, &(uint8_t){ 1 }, 1);
    tracee_resume(task->host, strider->is_finishing ? PTRACE_SINGLESTEP : PTRACE_CONT, 0);
    return RUNS_ON;
}

/* The trap comes after the host's instruction that made the access, which is never a jump. */
static enum outcome take_watch_trap(struct strider *strider)
{
    struct task *task = &strider->thread->task;
    struct place place = cache_locate(task->space->cache, task->host_registers.rip - 1);
    if (is_in_agent(task->host_registers.rip))
        return take_over_event(task);
    if (!place.may_fault) {
        tracee_resume(task->host, PTRACE_CONT, 0);
        return RUNS_ON;
    }
    strider->result.clue = (struct clue){ true, debug_registers_fired(task->host) };
    strider->result.access_pc = place.pc;
    strider->result.access_ticks = task->agent.orders.tick_limit - task->agent.orders.budget;
    return finish_instruction(strider);
}

static enum outcome take_interruption(struct strider *strider, int status, struct error *err)
{
    struct replayer *replayer = strider->replayer;
    struct task *task = &strider->thread->task;
    uint64_t address = task->host_registers.rip;
    siginfo_t info;
    if (replayer->hooks.interrupted &&
        replayer->hooks.interrupted(replayer, strider->thread, status))
        return RUNS_ON;
    if (!stop_signal(status) || !tracee_get_signal(task->host, &info) || !is_fault(&info)) {
        tracee_resume(task->host, strider->is_finishing ? PTRACE_SINGLESTEP : PTRACE_CONT, 0);
        return RUNS_ON;
    }
    if (info.si_signo == SIGTRAP && strider->is_finishing)
        return finish_instruction(strider);
    if (info.si_signo == SIGTRAP && info.si_code == TRAP_HWBKPT)
        return take_watch_trap(strider);
    if (take_breakpoint(task, &info))
        return RAN_TO_BREAKPOINT;
    if (task_settle(task, true)) {
        if (info.si_signo != SIGSEGV ||
            !traps_guard(strider->thread->host, (uint64_t)info.si_addr)) {
            replayer->fault = info.si_signo;
            replayer->fault_address = (uint64_t)info.si_addr;
            return RAN_TO_FAULT;
        }
        /* If it also trapped a debug register, the instruction has yet to run to its end. */
        strider->result.clue = (struct clue){ .fault_address = (uint64_t)info.si_addr };
        return RAN;
    }
    if (is_in_agent(address) && info.si_signo == SIGSEGV)
        return take_over_event(task);
    diverge(replayer, err, "signal %d came from our own code, at 0x%" PRIx64, info.si_signo,
            address);
    return RUN_FAILED;
}

static enum outcome take_stop(struct strider *strider, struct error *err)
{
    struct replay_thread *thread = strider->thread;
    struct error why;
    int status = tracee_wait(thread->task.host);
    enum stop_kind kind = task_interpret(&thread->task, status, &why);
    switch (kind) {
    case STOP_NONE:
        return RUNS_ON;
    case STOP_PAUSE:
    case STOP_EXIT:
        thread->is_at_exit = kind == STOP_EXIT;
        return RAN;
    case STOP_INTERRUPTED:
        return take_interruption(strider, status, err);
    case STOP_FINAL:
        error_set(err, NOWHERE, 0, "a process of the replay has been killed");
        break;
    case STOP_FAILED:
        diverge(strider->replayer, err, "%s", why.text);
        break;
    }
    return RUN_FAILED;
}

struct stride_result stride_run(struct replayer *replayer, struct replay_thread *thread,
                                const struct stride *stride, struct error *err)
{
    struct strider strider = { replayer, thread, .result.outcome = RUN_FAILED };
    if (!host_load(replayer, thread, err))
        return strider.result;
    thread->is_at_exit = false;
    task_resume(&thread->task, stride);
    enum outcome outcome = RUNS_ON;
    while (outcome == RUNS_ON)
        outcome = take_stop(&strider, err);
    strider.result.outcome = outcome;
    return strider.result;
}

enum outcome stride_step(struct replayer *replayer, struct replay_thread *thread, struct error *err)
{
    return stride_run(replayer, thread, &(struct stride){ .careful_count = 1 }, err).outcome;
}

/* The count is cut down, the instruction runs at full speed, and the rest is put back. */
enum outcome stride_iterate(struct replayer *replayer, struct replay_thread *thread,
                            const struct x86_instruction *instruction, uint64_t iterations,
                            struct error *err)
{
    struct general_registers *registers = &thread->task.registers.general;
    uint64_t whole = registers->r[RCX], count = x86_repeat_count(instruction, whole);
    if (iterations >= count)
        return stride_step(replayer, thread, err);
    registers->r[RCX] = iterations;
    enum outcome outcome = stride_step(replayer, thread, err);
    uint64_t done = iterations - registers->r[RCX];
    if (done == iterations && x86_repeat_goes_on(instruction, registers->flags))
        registers->pc = instruction->address;
    registers->r[RCX] = done ? count - done : whole;
    return outcome;
}
