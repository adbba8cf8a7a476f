/*
 * Signals. One that finds a thread between two instructions is delivered there. Otherwise it is
 * held until the thread's next tick or system call, with all others blocked to keep their order.
 * The kernel builds the handler's frame from the program's own registers, and the frame is logged
 * as memory, so a replay delivers no signals at all.
 */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/ucontext.h>
#include <sys/wait.h>

#include "replay/record/relay.h"

/* A signal can only be injected in place of another. Nothing else sends this one. */
#define CARRIER SIGSTKFLT
#define FXSAVE_SIZE 512
#define EXTENDED_SIZE_AT 468 /* in struct _fpx_sw_bytes */
#define X87_POINTER_AT 8
/* A tick may be a `rep` of any length, so a postponed signal waits for short strides first. */
#define FIRST_GRACE_TICKS 4
#define LAST_GRACE_TICKS 16384
#define GRACE_GROWTH 8
#define GRACE_NS (20 * NS_PER_MS)

static const uint64_t fault_signals = SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) |
                                      SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | SIGNAL_BIT(SIGTRAP);

static void log_frame(struct recorder *recorder, struct thread *thread)
{
    uint64_t frame = thread->task.registers.general.r[RSP];
    uint64_t context = frame + sizeof(uint64_t);
    uint64_t vectors = peek(thread, context + offsetof(ucontext_t, uc_mcontext.fpregs), 8);
    uint64_t size = MAX(peek(thread, vectors + EXTENDED_SIZE_AT, sizeof(uint32_t)), FXSAVE_SIZE);
    task_write(&thread->task, vectors + X87_POINTER_AT, &(uint64_t){ 0 }, sizeof(uint64_t));
    journal_memory(recorder, thread, frame, vectors + size - frame);
}

/* With the registers of an interrupted call, the kernel decides whether that restarts. */
static void export_registers(struct thread *thread)
{
    struct task *task = &thread->task;
    struct registers own = task->registers;
    int64_t call = -1;
    if (thread->restart) {
        call = (int64_t)own.general.r[RAX];
        task->registers.general.pc += SYSCALL_LENGTH;
        task->registers.general.r[RAX] = (uint64_t)thread->restart;
    }
    task_export_registers(task, call);
    task->registers = own;
}

static void log_signal(struct recorder *recorder, struct thread *thread, const siginfo_t *info)
{
    journal_event(recorder, thread, EVENT_SIGNAL, (uint64_t)info->si_signo, 0);
    log_put(recorder->log, ITEM_SIGINFO, NULL, 0, info, sizeof(*info));
}

void after_sigreturn(struct recorder *recorder, struct thread *thread)
{
    struct task *task = &thread->task;
    task_import_registers(task);
    journal_registers(recorder, thread, true);
    thread->returned_to.ticks = task->ticks;
    thread->returned_to.pc = task->registers.general.pc;
    thread->returned_to.count = task->registers.general.r[RCX];
}

static bool is_from_timer(const siginfo_t *info)
{
    uint64_t timers = SIGNAL_BIT(SIGALRM) | SIGNAL_BIT(SIGPROF) | SIGNAL_BIT(SIGVTALRM);
    return info->si_code == SI_TIMER ||
           (info->si_code == SI_KERNEL && SIGNAL_BIT(info->si_signo) & timers);
}

/* A handler costs far more under us, so a quick timer could keep the thread from ever going on. */
static bool postpones(struct thread *thread, const siginfo_t *info)
{
    const struct general_registers *registers = &thread->task.registers.general;
    bool is_same_timer = info->si_signo == thread->postponed.si_signo &&
                         info->si_timerid == thread->postponed.si_timerid;
    if (!is_from_timer(info) || (thread->postponement && !is_same_timer))
        return false;
    thread->is_starved = thread->postponement;
    /* Two from one timer count as one, as they do in the kernel. */
    thread->postponement = NOT_POSTPONED;
    if (thread->task.ticks != thread->returned_to.ticks ||
        registers->pc != thread->returned_to.pc || registers->r[RCX] != thread->returned_to.count)
        return false;
    thread->postponement = JUST_POSTPONED;
    thread->postponed = *info;
    thread->grace_ticks = FIRST_GRACE_TICKS;
    thread->postponed_at_ns = monotonic_ns();
    return true;
}

void signals_shield(struct thread *thread)
{
    if (!thread->postponement || !thread->is_starved || thread->held_count)
        return;
    uint64_t mask = tracee_get_mask(thread->task.host),
             bit = SIGNAL_BIT(thread->postponed.si_signo);
    thread->is_shielded = !(mask & bit);
    tracee_set_mask(thread->task.host, mask | bit);
}

void signals_unshield(struct thread *thread)
{
    pid_t tid = thread->task.host;
    if (thread->is_shielded)
        tracee_set_mask(tid, tracee_get_mask(tid) & ~SIGNAL_BIT(thread->postponed.si_signo));
    thread->is_shielded = false;
}

void signals_end_stride(struct thread *thread, bool has_used_its_ticks)
{
    int number = thread->postponed.si_signo;
    if (thread->postponement != POSTPONED)
        return;
    if (has_used_its_ticks && !thread->held_count && thread->grace_ticks < LAST_GRACE_TICKS &&
        monotonic_ns() - thread->postponed_at_ns < GRACE_NS) {
        thread->grace_ticks *= GRACE_GROWTH;
        return;
    }
    if (tracee_get_mask(thread->task.host) & SIGNAL_BIT(number) && !thread->held_count)
        kill(thread->process, number);
    else
        syscall(SYS_tgkill, thread->process, thread->task.host, number);
    thread->postponement = NOT_POSTPONED;
}

/* The thread is settled, in a signal-delivery stop. */
static void deliver(struct recorder *recorder, struct thread *thread, siginfo_t info, int *passed)
{
    struct task *task = &thread->task;
    if (postpones(thread, &info))
        return;
    if (info.si_signo == thread->postponed.si_signo && info.si_code <= 0 && info.si_pid == getpid())
        info = thread->postponed;
    for (;;) {
        enum disposition disposition = tracee_disposition(task->host, info.si_signo);
        tracee_set_signal(task->host, &info);
        if (info.si_signo == SIGTSTP && disposition == SIGNAL_STOPS &&
            thread->process == recorder->root && info.si_pid == recorder->root)
            relay_expect_stop(SIGTSTP);
        if (disposition == SIGNAL_IGNORED || disposition == SIGNAL_STOPS) {
            *passed = info.si_signo;
            return;
        }
        log_signal(recorder, thread, &info);
        export_registers(thread);
        thread->restart = 0;
        /* A step ends at the handler's first instruction, before that runs. */
        tracee_resume(task->host, PTRACE_SINGLESTEP, info.si_signo);
        if (disposition == SIGNAL_KILLS) {
            process_end(recorder, thread->process);
            return;
        }
        if (!schedule_await(recorder, thread, false) || stop_is_final(thread->status))
            return;
        bool has_entered = stop_signal(take_status(thread)) == SIGTRAP;
        task_import_registers(task);
        if (has_entered)
            log_frame(recorder, thread);
        journal_registers(recorder, thread, true);
        if (has_entered || !tracee_get_signal(task->host, &info)) {
            journal_end_event(recorder, thread);
            return;
        }
        /* There was no room for the frame, so the kernel sends SIGSEGV. Some was written. */
    }
}

static void hold(struct recorder *recorder, struct thread *thread, const siginfo_t *info)
{
    if (thread->held_count == HELD_SIGNAL_LIMIT) {
        recorder_stop(recorder, thread, "too many signals came at once");
        return;
    }
    if (!thread->held_count) {
        thread->mask_before_holding = tracee_get_mask(thread->task.host);
        tracee_set_mask(thread->task.host, thread->mask_before_holding | ~fault_signals);
    }
    thread->held[thread->held_count++] = *info;
}

void signals_deliver_held(struct recorder *recorder, struct thread *thread, int *passed)
{
    struct task *task = &thread->task;
    siginfo_t info = thread->held[0];
    tracee_set_mask(task->host, ~SIGNAL_BIT(CARRIER));
    syscall(SYS_tgkill, thread->process, task->host, CARRIER);
    task_export_registers(task, -1);
    for (int signal = 0; signal != CARRIER;) {
        tracee_resume(task->host, PTRACE_CONT, 0);
        if (!schedule_await(recorder, thread, false) || stop_is_final(thread->status))
            return;
        signal = stop_signal(take_status(thread));
        siginfo_t other;
        if (signal && signal != CARRIER && tracee_get_signal(task->host, &other))
            hold(recorder, thread, &other);
    }
    tracee_set_mask(task->host, thread->mask_before_holding);
    for (size_t i = 1; i < thread->held_count; i++)
        syscall(SYS_tgkill, thread->process, task->host, thread->held[i].si_signo);
    thread->held_count = 0;
    deliver(recorder, thread, info, passed);
}

void signals_stop_thread(struct recorder *recorder, struct thread *thread, int status)
{
    bool stops = stop_event(status) == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    thread->state = stops ? THREAD_STOPPED : THREAD_READY;
    if (stops) {
        journal_pause(recorder, thread);
        tracee_resume(thread->task.host, PTRACE_LISTEN, 0);
    }
}

static bool take_fault(struct recorder *recorder, struct thread *thread, siginfo_t info,
                       int *passed)
{
    struct task *task = &thread->task;
    uint64_t address = task->host_registers.rip;
    if (info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE) {
        recorder_stop(recorder, thread, "single-stepping with the trap flag is not supported");
        return false;
    }
    if (!task_settle(task, true)) {
        recorder_stop(recorder, thread, "signal %d came from our own code, at 0x%llx",
                      info.si_signo, task->host_registers.rip);
        return false;
    }
    if ((uint64_t)info.si_addr == address)
        info.si_addr = (void *)task->registers.general.pc;
    journal_drain(recorder, thread);
    /* The instruction will fault again, after the signal that came first. */
    if (!thread->held_count) {
        deliver(recorder, thread, info, passed);
    } else if (info.si_signo == SIGTRAP) {
        hold(recorder, thread, &info);
    }
    return false;
}

bool signals_take(struct recorder *recorder, struct thread *thread, int status, int *passed)
{
    struct task *task = &thread->task;
    siginfo_t info;
    if (!stop_signal(status)) {
        if (WSTOPSIG(status) != SIGTRAP && !thread->held_count && task_settle(task, false)) {
            journal_drain(recorder, thread);
            signals_stop_thread(recorder, thread, status);
            return false;
        }
        task_abandon_call(task);
        return true;
    }
    if (!tracee_get_signal(task->host, &info))
        return true;
    if (is_fault(&info))
        return take_fault(recorder, thread, info, passed);
    if (!thread->held_count && task_settle(task, false)) {
        journal_drain(recorder, thread);
        deliver(recorder, thread, info, passed);
        return false;
    }
    hold(recorder, thread, &info);
    task_hurry(task);
    return true;
}
