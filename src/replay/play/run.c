/*
 * Brings the current thread to a place. It runs at full speed to the right tick, then carefully to
 * the right address, and within a `rep` it runs with the count cut down to what is left to do.
 */
#include <inttypes.h>
#include <string.h>

#include "replay/play/feed.h"
#include "replay/play/internal.h"

#define STRIDE_TICKS (UINT64_C(1) << 26)
#define CAREFUL_COUNT 200

/* A place between the last event and the pending one. */
struct target {
    enum {
        TO_TICKS,
        TO_ADDRESS,
        TO_EXIT
    } kind;
    uint64_t ticks, pc, count;
};

static struct target target_of(const struct event *event)
{
    return (struct target){ comes_from_instruction(event) ? TO_EXIT : TO_ADDRESS, event->ticks,
                            event->registers.pc, event->registers.r[RCX] };
}

static bool is_at(const struct replay_thread *thread, uint64_t ticks, uint64_t pc)
{
    return thread->task.ticks == ticks && thread->task.registers.general.pc == pc;
}

static uint64_t count_mask(const struct x86_instruction *instruction)
{
    return instruction->has_short_address ? UINT32_MAX : UINT64_MAX;
}

/* The iterations that take a thread before a `rep` down to `count`. 0 for other instructions. */
static uint64_t iterations_to(const struct replay_thread *thread, uint64_t count)
{
    struct x86_instruction instruction;
    uint64_t now = thread->task.registers.general.r[RCX];
    if (now == count || !task_instruction(&thread->task, &instruction) ||
        instruction.kind != X86_REPEAT)
        return 0;
    now &= count_mask(&instruction);
    return now > count ? now - count : 0;
}

static bool has_reached(const struct replay_thread *thread, struct target target)
{
    if (target.kind == TO_TICKS)
        return thread->task.ticks >= target.ticks;
    if (target.kind == TO_EXIT)
        return thread->is_at_exit;
    return is_at(thread, target.ticks, target.pc) && !iterations_to(thread, target.count);
}

/* A thread that was killed as it ran is taken to have died at its last event. */
static bool needs_no_running(const struct event *event)
{
    return event->kind == EVENT_START || event->kind == EVENT_EXIT;
}

bool replay_is_at_event(const struct replayer *replayer)
{
    struct target target = target_of(&replayer->pending);
    const struct replay_thread *thread = replayer->current;
    return needs_no_running(&replayer->pending) || has_reached(thread, target) ||
           (target.kind == TO_EXIT && is_at(thread, target.ticks, target.pc));
}

struct instant replay_instant(const struct replayer *replayer)
{
    const struct replay_thread *thread = replayer->current;
    if (!thread)
        return (struct instant){ replay_event_count(replayer) };
    const struct general_registers *registers = &thread->task.registers.general;
    return (struct instant){ replay_event_count(replayer), thread->id, thread->task.ticks,
                             registers->pc, registers->r[RCX] };
}

enum outcome {
    RAN,
    RAN_TO_BREAKPOINT,
    RAN_TO_FAULT,
    RUN_FAILED,
    RUNS_ON
};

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

static enum outcome take_interruption(struct replayer *replayer, struct replay_thread *thread,
                                      int status, struct error *err)
{
    struct task *task = &thread->task;
    uint64_t address = task->host_registers.rip;
    siginfo_t info;
    if (replayer->hooks.interrupted && replayer->hooks.interrupted(replayer, thread, status))
        return RUNS_ON;
    if (!stop_signal(status) || !tracee_get_signal(task->host, &info) || !is_fault(&info)) {
        tracee_resume(task->host, PTRACE_CONT, 0);
        return RUNS_ON;
    }
    if (take_breakpoint(task, &info))
        return RAN_TO_BREAKPOINT;
    replayer->fault = info.si_signo;
    if (task_settle(task, true))
        return RAN_TO_FAULT;
    /* The agent has met memory that only we can write, so it leaves the event to us. */
    if (address >= AGENT_C_CODE && address < AGENT_CONFIG && info.si_signo == SIGSEGV) {
        task->host_registers.rip = AGENT_TRAP;
        task_abandon_call(task);
        return RUNS_ON;
    }
    diverge(replayer, err, "signal %d came from our own code, at 0x%" PRIx64, info.si_signo,
            address);
    return RUN_FAILED;
}

static enum outcome await_stop(struct replayer *replayer, struct replay_thread *thread,
                               struct error *err)
{
    for (;;) {
        struct error why;
        int status = tracee_wait(thread->task.host);
        enum stop_kind kind = task_interpret(&thread->task, status, &why);
        enum outcome outcome = RUNS_ON;
        if (kind == STOP_PAUSE || kind == STOP_EXIT) {
            thread->is_at_exit = kind == STOP_EXIT;
            outcome = RAN;
        } else if (kind == STOP_INTERRUPTED) {
            outcome = take_interruption(replayer, thread, status, err);
        } else if (kind == STOP_FINAL) {
            error_set(err, NOWHERE, 0, "a process of the replay has been killed");
            outcome = RUN_FAILED;
        } else if (kind == STOP_FAILED) {
            diverge(replayer, err, "%s", why.text);
            outcome = RUN_FAILED;
        }
        if (outcome != RUNS_ON)
            return outcome;
    }
}

static enum outcome run_stride(struct replayer *replayer, const struct stride *stride,
                               struct error *err)
{
    struct replay_thread *thread = replayer->current;
    if (!host_load(replayer, thread, err))
        return RUN_FAILED;
    thread->is_at_exit = false;
    task_resume(&thread->task, stride);
    return await_stop(replayer, thread, err);
}

static enum outcome run_carefully(struct replayer *replayer, unsigned count, uint64_t stop_pc,
                                  struct error *err)
{
    return run_stride(replayer, &(struct stride){ .careful_count = count, .stop_pc = stop_pc },
                      err);
}

/* Leaves the thread at the `rep`, unless a comparison has ended it early. */
static enum outcome run_iterations(struct replayer *replayer, uint64_t iterations,
                                   struct error *err)
{
    struct task *task = &replayer->current->task;
    struct general_registers *registers = &task->registers.general;
    struct x86_instruction instruction;
    task_instruction(task, &instruction);
    uint64_t rest = (registers->r[RCX] & count_mask(&instruction)) - iterations;
    registers->r[RCX] = iterations;
    enum outcome outcome = run_carefully(replayer, 1, 0, err);
    if (!registers->r[RCX] && x86_repeat_goes_on(&instruction, registers->flags))
        registers->pc = instruction.address;
    registers->r[RCX] += rest;
    return outcome;
}

static bool is_at_breakpoint(const struct replayer *replayer)
{
    return cache_has_breakpoint(replayer->cache, replayer->current->task.registers.general.pc);
}

/* Hands the agent what events it can replay by itself, and runs towards the first that it cannot.
 */
static enum outcome run_freely(struct replayer *replayer, struct target target,
                               uint64_t feed_before, struct error *err)
{
    struct replay_thread *thread = replayer->current;
    struct task *task = &thread->task;
    struct feed feed = { 0 };
    if (target.kind == TO_EXIT && !replayer->hooks.item)
        feed = feed_find(replayer->log, task->ticks, feed_before, replayer->feed_limit);
    if (feed.size) {
        task_write(task, AGENT_EVENTS, feed.bytes, feed.size);
        target = target_of(&feed.next);
    }
    uint64_t ticks = MIN(target.ticks - task->ticks, STRIDE_TICKS) + (target.kind == TO_EXIT);
    struct stride stride = { (uint32_t)ticks, .mode = AGENT_REPLAYS, .events_size = feed.size };
    enum outcome outcome = run_stride(replayer, &stride, err);
    if (outcome == RUN_FAILED || !feed.size)
        return outcome;
    uint32_t used = task->agent.orders.events_at;
    /* Frequent breakpoints should not each pay for a copy of a whole block. */
    replayer->feed_limit = MIN(MAX(used * UINT64_C(4), PAGE_BYTES), AGENT_EVENTS_SIZE);
    if (!feed_skip(replayer->log, &feed, used)) {
        diverge(replayer, err, "the program wrote to the reserved range");
        return RUN_FAILED;
    }
    return find_pending(replayer, err) ? outcome : RUN_FAILED;
}

static enum outcome approach(struct replayer *replayer, struct target target, uint64_t feed_before,
                             struct error *err)
{
    const struct replay_thread *thread = replayer->current;
    bool is_near = target.kind == TO_ADDRESS && thread->task.ticks == target.ticks;
    if (is_near && thread->task.registers.general.pc == target.pc)
        return run_iterations(replayer, iterations_to(thread, target.count), err);
    if (!is_near && !is_at_breakpoint(replayer))
        return run_freely(replayer, target, feed_before, err);
    /* Careful translations have no breakpoints. */
    unsigned count = cache_has_breakpoints(replayer->cache) ? 1 : CAREFUL_COUNT;
    return run_carefully(replayer, count, is_near ? target.pc : 0, err);
}

/* False if the thread has done what the recorded one did not do before the pending event. */
static bool is_on_course(const struct replayer *replayer, enum outcome outcome, struct error *err)
{
    const struct replay_thread *thread = replayer->current;
    const struct event *event = &replayer->pending;
    uint64_t ticks = thread->task.ticks, pc = thread->task.registers.general.pc;
    if (is_at(thread, event->ticks, event->registers.pc))
        return outcome != RAN_TO_FAULT || replay_is_at_event(replayer) ||
               diverge(replayer, err, "signal %d came early in a string instruction",
                       replayer->fault);
    if (outcome == RAN_TO_FAULT)
        return diverge(replayer, err, "the program got signal %d at 0x%" PRIx64, replayer->fault,
                       pc);
    if (thread->is_at_exit)
        return diverge(replayer, err,
                       "the program needs an event at 0x%" PRIx64 " after %" PRIu64
                       " ticks, and this one came at 0x%" PRIx64 " after %" PRIu64,
                       pc, ticks, event->registers.pc, event->ticks);
    if (ticks > event->ticks || (ticks == event->ticks && pc > event->registers.pc))
        return diverge(replayer, err,
                       "the program has not come to 0x%" PRIx64 " after %" PRIu64 " ticks",
                       event->registers.pc, event->ticks);
    return true;
}

static bool has_passed(const struct replayer *replayer, struct target target)
{
    const struct task *task = &replayer->current->task;
    return replay_is_at_event(replayer) || task->ticks > target.ticks ||
           (task->ticks == target.ticks && task->registers.general.pc > target.pc);
}

/* Runs a stride or applies an event. `goal` is NULL until the goal's events have been applied. */
static enum outcome advance(struct replayer *replayer, const struct target *goal,
                            uint64_t feed_before, struct error *err)
{
    struct target target = target_of(&replayer->pending);
    if (!goal && (needs_no_running(&replayer->pending) || has_reached(replayer->current, target)))
        return apply_event(replayer, err) ? RAN : RUN_FAILED;
    if (!is_on_course(replayer, RAN, err))
        return RUN_FAILED;
    if (goal && (goal->ticks < target.ticks ||
                 (goal->ticks == target.ticks && goal->kind != TO_EXIT && goal->pc <= target.pc)))
        target = *goal;
    enum outcome outcome = approach(replayer, target, feed_before, err);
    return outcome == RUN_FAILED || !is_on_course(replayer, outcome, err) ? RUN_FAILED : outcome;
}

static bool is_same_place(struct instant one, struct instant other)
{
    return one.thread == other.thread && one.ticks == other.ticks && one.pc == other.pc;
}

enum replay_stop replay_run(struct replayer *replayer, enum replay_until until,
                            struct instant instant, struct error *err)
{
    struct target goal = { TO_ADDRESS, instant.ticks, instant.pc, instant.count };
    if (until == UNTIL_TICKS)
        goal = (struct target){ TO_TICKS, instant.ticks };
    for (;;) {
        struct instant before = replay_instant(replayer);
        bool is_last = before.event >= instant.event;
        if (is_last && until == UNTIL_APPLIED)
            return REPLAY_ARRIVED;
        if (replayer->ending)
            return REPLAY_ENDED;
        if (is_last && until == UNTIL_NEXT_EVENT)
            goal = target_of(&replayer->pending);
        if (is_last && (until == UNTIL_NEXT_EVENT ? replay_is_at_event(replayer)
                                                  : has_reached(replayer->current, goal)))
            return REPLAY_ARRIVED;
        if (is_last && until != UNTIL_NEXT_EVENT &&
            (goal.kind == TO_TICKS ? replay_is_at_event(replayer) : has_passed(replayer, goal))) {
            error_set(err, NOWHERE, 0, "the run has no such instant after event %" PRIu64,
                      before.event);
            return REPLAY_FAILED;
        }
        if (replayer->hooks.halts && replayer->hooks.halts(replayer))
            return REPLAY_HALTED;
        struct replay_thread *mover = replayer->current;
        if (advance(replayer, is_last ? &goal : NULL, is_last ? 0 : instant.event, err) ==
            RUN_FAILED)
            return REPLAY_FAILED;
        /* A thread that an event moves to a breakpoint meets it when it next has its turn. */
        mover = replay_find_thread(replayer, before.thread) == mover ? mover : NULL;
        if (mover && mover->task.registers.general.pc != before.pc)
            mover->has_met_breakpoint = false;
        if (mover && mover->task.ticks != before.ticks)
            mover->has_met_breakpoint = false;
        if (replayer->current && !replayer->current->has_met_breakpoint &&
            !is_same_place(before, replay_instant(replayer)) && is_at_breakpoint(replayer)) {
            replayer->current->has_met_breakpoint = true;
            return REPLAY_BREAKPOINT;
        }
    }
}

enum replay_stop replay_step(struct replayer *replayer, struct error *err)
{
    if (replayer->ending)
        return REPLAY_ENDED;
    if (replay_is_at_event(replayer)) {
        struct instant next = { replay_event_count(replayer) + 1 };
        return replay_run(replayer, UNTIL_APPLIED, next, err);
    }
    struct replay_thread *thread = replayer->current;
    enum outcome outcome = iterations_to(thread, 0) > 1 ? run_iterations(replayer, 1, err)
                                                        : run_carefully(replayer, 1, 0, err);
    thread->has_met_breakpoint = true;
    return outcome == RUN_FAILED || !is_on_course(replayer, outcome, err) ? REPLAY_FAILED
                                                                          : REPLAY_ARRIVED;
}
