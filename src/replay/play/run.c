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
#define MANY_ITERATIONS (UINT64_C(1) << 18)

/* A place between the last event and the pending one. */
struct target {
    bool is_exit; /* the instruction there makes an event */
    uint64_t ticks, pc, count;
};

static struct target target_of(const struct event *event)
{
    return (struct target){ comes_from_instruction(event), event->ticks, event->registers.pc,
                            event->registers.r[RCX] };
}

static bool is_at(const struct replay_thread *thread, uint64_t ticks, uint64_t pc)
{
    return thread->task.ticks == ticks && thread->task.registers.general.pc == pc;
}

uint64_t replay_iterations_to(const struct replay_thread *thread, uint64_t count)
{
    struct x86_instruction instruction;
    uint64_t now = thread->task.registers.general.r[RCX];
    if (now <= count || !task_instruction(&thread->task, &instruction) ||
        instruction.kind != X86_REPEAT)
        return 0;
    now = x86_repeat_count(&instruction, now);
    return now > count ? now - count : 0;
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
    return needs_no_running(&replayer->pending) || (target.is_exit && thread->is_at_exit) ||
           (is_at(thread, target.ticks, target.pc) && !replay_iterations_to(thread, target.count));
}

bool replay_is_about_to_run(const struct replayer *replayer)
{
    const struct event *event = &replayer->pending;
    if (!replayer->current || replayer->current->is_in_call)
        return false;
    bool faults = event->kind == EVENT_SIGNAL && (event->code == SIGSEGV || event->code == SIGBUS ||
                                                  event->code == SIGILL || event->code == SIGFPE);
    return faults || comes_from_instruction(event) || !replay_is_at_event(replayer);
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

bool replay_has_reached(const struct replayer *replayer, struct instant goal)
{
    struct instant now = replay_instant(replayer);
    if (now.event != goal.event || instant_compare(now, goal) >= 0 || !replayer->current)
        return now.event >= goal.event;
    return replay_is_at_event(replayer) || (instant_is_same_place(now, goal) &&
                                            !replay_iterations_to(replayer->current, goal.count));
}

static bool is_at_breakpoint(const struct replayer *replayer)
{
    return cache_has_breakpoint(replayer->cache, replayer->current->task.registers.general.pc);
}

/* What one call of replay_advance() is to do, and has done. */
struct move {
    struct replayer *replayer;
    struct target target;
    struct pace pace;
    uint64_t feed_before;
    bool is_exact; /* replayer->previous is */
};

static enum outcome run_iterations(struct move *move, const struct x86_instruction *instruction,
                                   struct error *err)
{
    struct replayer *replayer = move->replayer;
    struct replay_thread *thread = replayer->current;
    const uint64_t *rcx = &thread->task.registers.general.r[RCX];
    uint64_t count = x86_repeat_count(instruction, *rcx), limit = move->pace.iterations;
    struct x86_accesses accesses = watch_find_accesses(&thread->task, instruction, false);
    if (is_at(thread, move->target.ticks, move->target.pc))
        limit = MIN(limit, count - move->target.count);
    if (is_at_breakpoint(replayer) && !move->pace.merges_iterations)
        limit = 1;
    limit = MIN(limit, watch_limit_iterations(replayer, instruction, &accesses,
                                              move->pace.merges_iterations));
    if (!traps_disarm(thread, err))
        return RUN_FAILED;
    for (size_t i = 0; limit >= MANY_ITERATIONS && i < accesses.count; i++)
        host_expect_stores(thread, accesses.items[i], count);
    enum outcome outcome = stride_iterate(replayer, thread, instruction, limit, err);
    uint64_t done = count - x86_repeat_count(instruction, *rcx);
    if (done > 1)
        replayer->previous.count = *rcx + 1;
    move->is_exact = true;
    watch_note_iterations(replayer, &accesses, count, done);
    return outcome;
}

/* `instruction` is NULL if it does not matter. */
static enum outcome run_instruction(struct move *move, const struct x86_instruction *instruction,
                                    struct clue clue, struct error *err)
{
    struct replayer *replayer = move->replayer;
    struct x86_accesses accesses = { 0 };
    if (instruction && replayer->watchpoints.count)
        accesses = watch_find_accesses(&replayer->current->task, instruction, false);
    if (!traps_disarm(replayer->current, err))
        return RUN_FAILED;
    enum outcome outcome = stride_step(replayer, replayer->current, err);
    move->is_exact = true;
    watch_note_accesses(replayer, &accesses, clue);
    return outcome;
}

static enum outcome run_armed(struct move *move, const struct stride *stride,
                              struct stride_result *result, struct error *err)
{
    *result = (struct stride_result){ RUN_FAILED };
    if (traps_arm(move->replayer, err))
        *result = stride_run(move->replayer, move->replayer->current, stride, err);
    return result->outcome;
}

static void note_trap(struct move *move, const struct stride_result *result)
{
    struct replayer *replayer = move->replayer;
    const struct task *task = &replayer->current->task;
    struct x86_instruction instruction;
    replayer->previous = (struct instant){ replay_event_count(replayer), replayer->current->id,
                                           result->access_ticks, result->access_pc, NO_COUNT };
    move->is_exact = true;
    struct x86_accesses accesses = { 1, { { .kinds = X86_WRITES, .certainty = X86_SOMEWHERE } } };
    if (task_instruction_at(task, result->access_pc, &instruction))
        accesses = watch_find_accesses(task, &instruction, true);
    watch_note_accesses(replayer, &accesses, result->clue);
}

/* Hands the agent what events it can replay by itself, and runs towards the first that it cannot.
 */
static enum outcome run_freely(struct move *move, struct error *err)
{
    struct replayer *replayer = move->replayer;
    struct task *task = &replayer->current->task;
    struct target target = move->target;
    struct feed feed = { 0 };
    if (target.is_exit && !replayer->shows_every_event)
        feed = feed_find(replayer->log, task->ticks, move->feed_before, replayer->feed_limit);
    if (feed.size) {
        task_write(task, AGENT_EVENTS, feed.bytes, feed.size + FEED_TAIL_SIZE);
        target = target_of(&feed.next);
    }
    uint64_t ticks = MIN(target.ticks - task->ticks, STRIDE_TICKS) + target.is_exit;
    struct stride stride = { (uint32_t)MIN(ticks, move->pace.ticks), .mode = AGENT_REPLAYS,
                             .events_size = feed.size };
    struct stride_result result;
    if (run_armed(move, &stride, &result, err) == RUN_FAILED)
        return RUN_FAILED;
    if (feed.size) {
        uint32_t used = task->agent.orders.events_at;
        /* Frequent breakpoints should not each pay for a copy of a whole block. */
        replayer->feed_limit = MIN(MAX(used * UINT64_C(4), PAGE_BYTES), AGENT_EVENTS_SIZE);
        if (!feed_skip(replayer->log, &feed, used)) {
            diverge(replayer, err, "the program wrote to the reserved range");
            return RUN_FAILED;
        }
        if (!find_pending(replayer, err))
            return RUN_FAILED;
    }
    replayer->guarded_address = result.clue.fault_address;
    if (result.clue.has_trapped)
        note_trap(move, &result);
    return result.outcome;
}

static enum outcome approach(struct move *move, struct error *err)
{
    struct replayer *replayer = move->replayer;
    const struct task *task = &replayer->current->task;
    struct clue clue = { .fault_address = replayer->guarded_address };
    bool is_near = !move->target.is_exit && task->ticks == move->target.ticks;
    /* Careful translations have no breakpoints. */
    bool steps =
        !move->pace.ticks || clue.fault_address || is_at_breakpoint(replayer) ||
        (is_near && (cache_has_breakpoints(replayer->cache) || replayer->watchpoints.count));
    struct x86_instruction instruction;
    bool is_known =
        (is_near || steps || replayer->keeps_flags) && task_instruction(task, &instruction);
    replayer->guarded_address = 0;
    if (is_known && instruction.kind == X86_REPEAT)
        return run_iterations(move, &instruction, err);
    if (steps)
        return run_instruction(move, is_known ? &instruction : NULL, clue, err);
    if (!is_near)
        return run_freely(move, err);
    struct stride stride = { .careful_count = CAREFUL_COUNT, .stop_pc = move->target.pc };
    return run_armed(move, &stride, &(struct stride_result){ 0 }, err);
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

static bool run_towards(struct replayer *replayer, struct instant goal, struct pace pace,
                        struct error *err)
{
    struct replay_thread *thread = replayer->current;
    struct instant start = replayer->previous;
    struct move move = { replayer, target_of(&replayer->pending), pace };
    struct target *target = &move.target;
    if (start.event < goal.event)
        move.feed_before = start.event + MIN(goal.event - start.event, pace.events);
    else if (instant_compare(goal, (struct instant){ goal.event, 0, target->ticks, target->pc,
                                                     target->count }) < 0)
        *target = (struct target){ false, goal.ticks, goal.pc, goal.count };
    if (!is_on_course(replayer, RAN, err))
        return false;
    enum outcome outcome = approach(&move, err);
    if (outcome == RUN_FAILED || !is_on_course(replayer, outcome, err))
        return false;
    struct instant now = replay_instant(replayer);
    replayer->total_ticks += now.ticks - start.ticks;
    if (instant_compare(start, now) != 0)
        thread->trail = move.is_exact ? (struct trail){ TRAIL_STEP_BEGAN, replayer->previous }
                                      : (struct trail){ TRAIL_STRIDE_ENDED, now };
    return true;
}

static bool pass_event(struct replayer *replayer, struct error *err)
{
    struct replay_thread *thread = replayer->current;
    const struct event *event = &replayer->pending;
    replayer->guarded_address = 0;
    if (comes_from_instruction(event) && !thread->is_at_exit) {
        if (stride_step(replayer, thread, err) == RUN_FAILED)
            return false;
        if (!thread->is_at_exit)
            return diverge(replayer, err, "the program has another instruction there");
    }
    if (event->kind == EVENT_SIGNAL || (comes_from_instruction(event) && !thread->is_in_call))
        thread->trail = (struct trail){ TRAIL_STEP_BEGAN, replayer->previous };
    return traps_lift_guards(thread, err) && apply_event(replayer, err);
}

enum replay_stop replay_advance(struct replayer *replayer, struct instant goal, struct pace pace,
                                struct error *err)
{
    if (replay_has_reached(replayer, goal))
        return REPLAY_ARRIVED;
    if (replayer->ending)
        return REPLAY_ENDED;
    struct instant start = replayer->previous = replay_instant(replayer);
    host_thaw(replayer->current->host);
    watch_begin_move(replayer);
    if (!(replay_is_at_event(replayer) ? pass_event(replayer, err)
                                       : run_towards(replayer, goal, pace, err)))
        return REPLAY_FAILED;
    if (watch_end_move(replayer))
        return REPLAY_WATCHPOINT;
    struct instant now = replay_instant(replayer);
    bool is_new = pace.merges_iterations ? !instant_is_same_place(start, now)
                                         : instant_compare(start, now) != 0;
    return is_new && replayer->current && is_at_breakpoint(replayer) &&
                   replay_is_about_to_run(replayer)
               ? REPLAY_BREAKPOINT
               : REPLAY_MOVED;
}

bool replay_is_exactly_at(const struct replayer *replayer, struct instant instant)
{
    struct instant now = replay_instant(replayer);
    if (instant.ticks == AT_EVENT)
        return now.event == instant.event && replayer->current && replay_is_at_event(replayer);
    return instant_is_same_place(now, instant) &&
           (instant.count == NO_COUNT || instant.count == now.count);
}

enum replay_stop replay_run(struct replayer *replayer, struct instant goal, struct error *err)
{
    for (;;) {
        if (replayer->hooks.halts && replayer->hooks.halts(replayer))
            return REPLAY_HALTED;
        enum replay_stop stop = replay_advance(replayer, goal, FULL_SPEED, err);
        if (stop != REPLAY_MOVED)
            return stop;
    }
}
