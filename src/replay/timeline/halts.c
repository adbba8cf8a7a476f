/* Breakpoints, watches and the other reasons to halt. */
#include <sys/syscall.h>
#include <sys/wait.h>

#include "replay/timeline/internal.h"

const struct breakpoint *timeline_find_breakpoint(const struct timeline *timeline, uint32_t process,
                                                  uint64_t pc)
{
    VEC_EACH (each, &timeline->breakpoints)
        if (each->pc == pc && (each->process == process || !process))
            return each;
    return NULL;
}

void timeline_remove_breakpoint(struct timeline *timeline, uint32_t process, uint64_t pc)
{
    const struct breakpoint *found = timeline_find_breakpoint(timeline, process, pc);
    if (!found)
        return;
    free(found->condition);
    timeline->breakpoints.items[found - timeline->breakpoints.items] =
        timeline->breakpoints.items[--timeline->breakpoints.count];
    if (!timeline_find_breakpoint(timeline, 0, pc))
        cache_remove_breakpoint(timeline->replayer->cache, pc);
}

void timeline_add_breakpoint(struct timeline *timeline, struct breakpoint breakpoint)
{
    timeline_remove_breakpoint(timeline, breakpoint.process, breakpoint.pc);
    VEC_PUSH(&timeline->arena, &timeline->breakpoints, breakpoint);
    cache_add_breakpoint(timeline->replayer->cache, breakpoint.pc);
}

bool timeline_add_watch(struct timeline *timeline, struct watch watch)
{
    if (!replay_can_watch(watch.address, watch.size))
        return false;
    VEC_PUSH(&timeline->arena, &timeline->watches, watch);
    return true;
}

static void arm(struct replayer *replayer, struct watch *watch, bool is_wanted)
{
    if (is_wanted && !watch->armed) {
        watch->armed = replay_add_watchpoint(replayer, watch->process, watch->address, watch->size,
                                             watch->kinds);
    } else if (!is_wanted && watch->armed) {
        replay_remove_watchpoint(replayer, watch->armed);
        watch->armed = NULL;
    }
}

static void remove_watch(struct timeline *timeline, struct watch *watch)
{
    arm(timeline->replayer, watch, false);
    *watch = timeline->watches.items[--timeline->watches.count];
}

void timeline_remove_watch(struct timeline *timeline, struct watch watch)
{
    VEC_EACH (each, &timeline->watches) {
        if (each->process == watch.process && each->address == watch.address &&
            each->size == watch.size && each->kinds == watch.kinds) {
            remove_watch(timeline, each);
            return;
        }
    }
}

void timeline_clear(struct timeline *timeline, uint32_t process)
{
    for (size_t i = timeline->watches.count; i-- > 0;)
        if (!process || timeline->watches.items[i].process == process)
            remove_watch(timeline, &timeline->watches.items[i]);
    for (size_t i = timeline->breakpoints.count; i-- > 0;) {
        struct breakpoint each = timeline->breakpoints.items[i];
        if (!process || each.process == process)
            timeline_remove_breakpoint(timeline, each.process, each.pc);
    }
}

void halts_listen(struct timeline *timeline, bool listens)
{
    timeline->is_listening = listens;
    VEC_EACH (watch, &timeline->watches)
        arm(timeline->replayer, watch, listens && watch->process == timeline->process);
}

static bool is_at_breakpoint(struct timeline *timeline)
{
    struct replay_thread *thread = timeline->replayer->current;
    const struct breakpoint *found =
        timeline_find_breakpoint(timeline, thread->process, thread->task.registers.general.pc);
    return found && replay_is_about_to_run(timeline->replayer) &&
           (!found->condition ||
            timeline->hooks.accepts(timeline->hooks.context, found->condition, thread));
}

bool halts_catch_call(const struct timeline *timeline, const struct event *event)
{
    return timeline->catches_calls &&
           (event->kind == EVENT_SYSCALL || event->kind == EVENT_ENTER) &&
           event->code < SYSCALL_COUNT && timeline->caught_calls[event->code];
}

struct halt halts_here(struct timeline *timeline, enum halt_kind told, uint32_t stepper)
{
    const struct replayer *replayer = timeline->replayer;
    const struct replay_thread *thread = replayer->current;
    const struct event *event = &replayer->pending;
    if (!thread || thread->process != timeline->process || told == HALT_SIGNAL ||
        told == HALT_CALL_ENTRY)
        return (struct halt){ HALT_NONE };
    if (!told && is_at_breakpoint(timeline))
        return (struct halt){ HALT_BREAKPOINT, thread->id };
    if (event->kind == EVENT_SIGNAL && event->code - 1 < NSIG - 1 && replay_is_at_event(replayer) &&
        (thread->id == stepper || !(timeline->quiet_signals & SIGNAL_BIT(event->code))))
        return (struct halt){ HALT_SIGNAL, thread->id, event->code };
    if (halts_catch_call(timeline, event) && !thread->is_in_call && replay_is_at_event(replayer))
        return (struct halt){ HALT_CALL_ENTRY, thread->id, event->code };
    return (struct halt){ HALT_NONE };
}

struct halt halts_from_watches(const struct timeline *timeline, uint32_t thread, uint32_t process)
{
    bool is_own = process == timeline->process;
    VEC_EACH (watch, &timeline->watches)
        if (watch->armed && watch->armed->fired &&
            (watch->kinds != WATCH_WRITES || watch->armed->has_changed))
            return (struct halt){ HALT_WATCHPOINT, is_own ? thread : 0, watch->address,
                                  watch->kinds, is_own ? 0 : process };
    return (struct halt){ HALT_NONE };
}

struct halt halts_fail(struct timeline *timeline, struct instant good)
{
    timeline->prints = false;
    timeline_seek(timeline, good, &(struct error){ 0 });
    return (struct halt){ HALT_FAILED };
}

struct halt timeline_tell(struct timeline *timeline, struct halt halt)
{
    const struct replay_thread *current = timeline->replayer->current;
    const struct replay_thread *thread = replay_find_thread(timeline->replayer, halt.thread);
    if (!thread || thread->process != timeline->process)
        halt.thread = 0;
    if (!halt.thread && current && current->process == timeline->process)
        halt.thread = current->id;
    timeline->told_at = replay_instant(timeline->replayer);
    timeline->told = current && current->id == halt.thread ? halt.kind : HALT_NONE;
    return halt;
}

static bool is_in_exec(const struct replay_thread *thread)
{
    uint64_t number = thread->task.registers.general.r[RAX];
    return thread->is_in_call && (number == SYS_execve || number == SYS_execveat);
}

/* History ends while every thread is still there to look at. */
bool timeline_is_at_end(const struct timeline *timeline)
{
    const struct replayer *replayer = timeline->replayer;
    const struct event *event = &replayer->pending;
    if (!replayer->current || replayer->current->process != timeline->process)
        return !replayer->current;
    if (event->kind == EVENT_ENTER && event->code == SYS_exit_group)
        return replay_is_at_event(replayer);
    if (event->kind != EVENT_EXIT)
        return false;
    bool is_last = true;
    VEC_EACH (other, &replayer->threads) {
        if (*other == replayer->current || (*other)->process != timeline->process)
            continue;
        if (is_in_exec(*other))
            return false;
        is_last = false;
    }
    return is_last || WIFSIGNALED((int)event->result);
}
