/* One turn of one thread. */
#include <sys/random.h>

#include "replay/record/recorder.h"

/* What a stop costs a thread of its turn, so that one that only makes calls is preempted too. */
#define TICKS_PER_STOP 2000
#define LOOKAHEAD 32
#define MOST_EXTRA_STRIDES 200

static void run_instruction(struct recorder *recorder, struct thread *thread)
{
    struct task *task = &thread->task;
    struct event event = { .result = __builtin_ia32_rdtsc() };
    describe_exit(&task->agent.exit, &task->registers.general, &event);
    if (event.code == INSTRUCTION_RDRAND && getrandom(&event.result, sizeof(event.result), 0) < 0)
        recorder_stop(recorder, thread, "getrandom() has failed");
    journal_event(recorder, thread, EVENT_INSTRUCTION, event.code, event.result);
    complete_exit(&task->agent.exit, event.result, cache_config(recorder->cache)->cpu_number,
                  &task->registers.general);
}

/* Waits until the thread has stopped somewhere that it can stay. */
static enum stop_kind await_stop(struct recorder *recorder, struct thread *thread, int *signal)
{
    for (;;) {
        struct error err;
        schedule_await_running(recorder, thread);
        int status = take_status(thread);
        enum stop_kind kind = task_interpret(&thread->task, status, &err);
        if (kind == STOP_NONE)
            continue;
        signals_unshield(thread);
        if (kind == STOP_INTERRUPTED && signals_take(recorder, thread, status, signal))
            continue;
        journal_drain(recorder, thread);
        if (kind == STOP_FAILED) {
            journal_pause(recorder, thread);
            recorder_stop(recorder, thread, "%s", err.text);
        }
        return kind;
    }
}

/* Where the next store ahead begins or ends, if no branch is taken. 0 if there is none. */
static uint64_t find_store(const struct task *task, bool wants_end)
{
    uint8_t bytes[LOOKAHEAD * X86_MAX_LENGTH];
    uint64_t pc = task->registers.general.pc;
    size_t size = task_read(task, pc, bytes, sizeof(bytes));
    struct x86_instruction instruction;
    for (size_t i = 0, at = 0; i < LOOKAHEAD; i++, at += instruction.length) {
        if (x86_decode(bytes + at, size - at, pc + at, X86_WITH_OPERANDS, &instruction) !=
            X86_DECODED)
            break;
        if (instruction.writes_memory && (at || wants_end))
            return pc + at + (wants_end ? instruction.length : 0);
    }
    return 0;
}

/* A thread that only spins must give up its turn too. */
static void count_store(struct recorder *recorder, const struct task *task,
                        const struct stride *stride)
{
    if (recorder->extra_stores && task->registers.general.pc == stride->stop_pc)
        recorder->extra_stores--;
    if (recorder->slice < -MOST_EXTRA_STRIDES)
        recorder->extra_stores = 0;
}

static struct stride next_stride(struct recorder *recorder, const struct thread *thread, int signal)
{
    /* A postponed signal must come before a call that stops its timer or removes its handler. */
    bool logs = recorder->options->logs_in_process && !thread->restart && !thread->has_own_filter &&
                !thread->postponement;
    int64_t ticks = MIN(recorder->slice, thread->postponement ? thread->grace_ticks : INT64_MAX);
    struct stride stride = {
        .budget = (uint32_t)MAX(ticks, 1),
        .mode = logs ? AGENT_LOGS : AGENT_PASSES,
        .thread = (uint32_t)thread->task.host,
        .signal = signal,
    };
    if (recorder->slice <= 0) {
        stride.careful_count = LOOKAHEAD;
        stride.stop_pc = find_store(&thread->task, recorder->ends_after_store);
    }
    return stride;
}

/* Gives a signal that the thread must be resumed with, or 0. */
static int run_stride(struct recorder *recorder, struct thread *thread, int signal)
{
    struct task *task = &thread->task;
    struct stride stride = next_stride(recorder, thread, signal);
    uint64_t ticks_before = task->ticks;
    signals_shield(thread);
    bool has_resumed = task_resume(task, &stride);
    thread->has_moved = true;
    if (thread->postponement)
        thread->postponement = POSTPONED;
    signal = 0;
    enum stop_kind kind = await_stop(recorder, thread, &signal);
    signals_end_stride(thread, kind == STOP_PAUSE);
    recorder->slice -= (int64_t)(task->ticks - ticks_before);
    recorder->slice -= recorder->options->is_chaotic ? 1 : TICKS_PER_STOP;
    count_store(recorder, task, &stride);

    if (kind == STOP_FINAL) {
        /* Others may have seen what it wrote to shared memory, so a replay should get as far. */
        if (has_resumed && task_settle(task, false))
            journal_event(recorder, thread, EVENT_PAUSE, 0, 0);
        else
            thread->is_lost = has_resumed;
        thread_end(recorder, thread, thread->status);
    } else if (kind == STOP_EXIT && !thread->held_count) {
        if (task->agent.exit.kind == EXIT_SYSCALL)
            call_begin(recorder, thread);
        else
            run_instruction(recorder, thread);
    }
    return signal;
}

void turn_run(struct recorder *recorder, struct thread *thread)
{
    if (thread->has_status && thread->state == THREAD_IN_CALL)
        call_continue(recorder, thread);
    else if (thread->has_status && stop_is_final(thread->status))
        thread_end(recorder, thread, take_status(thread));
    else if (thread->has_status)
        signals_stop_thread(recorder, thread, take_status(thread));

    int signal = 0;
    size_t thread_count = recorder->threads.count;
    while (thread->state == THREAD_READY && !thread->has_status && !recorder->has_failed) {
        if (thread->held_count && !signal)
            signals_deliver_held(recorder, thread, &signal);
        else if (signal || ((recorder->slice > 0 || recorder->extra_stores) &&
                            !(thread->wants_output && recorder->writer) &&
                            recorder->threads.count == thread_count))
            signal = run_stride(recorder, thread, signal);
        else
            break;
    }
    if (thread->state == THREAD_READY && !recorder->has_failed)
        journal_pause(recorder, thread);
}
