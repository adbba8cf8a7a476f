/* The syscall and proc probes of the events that we apply ourselves. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "replay/script/internal.h"

/* Where a thread is when some probes fire. */
struct moment {
    struct script *script;
    struct script_firing firing;
    struct scene_instant instant;
    uint64_t time_ns;
};

static void fire_call(struct moment *moment, enum script_source source)
{
    stage_fire(moment->script, &moment->firing, source, moment->instant, moment->time_ns);
}

static void fire_life(const struct moment *moment, enum life_probe probe, uint64_t first,
                      uint64_t second, uint64_t third)
{
    if (!(moment->script->plan->life_probes >> probe & 1))
        return;
    struct script_firing firing = { moment->firing.native, { first, second, third } };
    firing.native.cookie = probe;
    stage_fire(moment->script, &firing, SCRIPT_LIFE, moment->instant, moment->time_ns);
}

static bool is_exec_call(uint64_t number)
{
    return number == SYS_execve || number == SYS_execveat;
}

/* A path that cannot be read has a stand-in, as in a live run. */
static uint64_t exec_path(const struct script *script, const struct script_firing *firing)
{
    static const char unknown[] = "<unknown>";
    uint64_t path = firing->arguments[firing->native.cookie == SYS_execveat];
    if (task_read(&script->replayer->current->task, path, &(char){ 0 }, 1))
        return path;
    memcpy(SCENE->other.command, unknown, sizeof(unknown));
    return (uintptr_t)SCENE->other.command;
}

static void fire_entry(struct moment *moment)
{
    const struct script_firing *firing = &moment->firing;
    fire_call(moment, SCRIPT_CALL_ENTRY);
    if (is_exec_call(firing->native.cookie))
        fire_life(moment, LIFE_EXEC, exec_path(moment->script, firing), 0, 0);
}

/* For a thread whose registers are those that it has after the call. */
static struct moment after_call(struct script *script, const struct replay_thread *thread,
                                uint64_t call, uint64_t time_ns)
{
    struct moment moment = { script, .time_ns = time_ns };
    begin_firing(&moment.firing, call, &thread->task.registers.general);
    registers_of(&moment.firing)->orig_rax = call;
    /* An instant can only be in the thread of the pending event. */
    moment.instant = script->replayer->current == thread
                         ? script_now(script)
                         : at_event(replay_event_count(script->replayer));
    return moment;
}

void events_fire_start(struct script *script)
{
    struct replay_thread *thread = script->replayer->current;
    struct actor *actor = cast_find(script, thread->id);
    uint64_t path = cast_execute(script, actor, thread);
    cast_present(script, actor);
    struct moment moment = after_call(script, thread, SYS_execve, SCENE->stretch.from_ns);
    const uint64_t arguments[SCRIPT_ARGUMENTS] = { path, SCENE->task.argv, SCENE->task.envp };
    memcpy(moment.firing.arguments, arguments, sizeof(arguments));
    fire_entry(&moment);
    fire_life(&moment, LIFE_EXEC_SUCCESS, 0, 0, 0);
    end_call_firing(&moment.firing, 0);
    fire_call(&moment, SCRIPT_CALL_RETURN);
}

void events_fire_birth(struct script *script)
{
    struct actor *actor = script->on_stage;
    const struct replay_thread *thread = script->replayer->current;
    if (!actor->is_unborn)
        return;
    actor->is_unborn = false;
    struct moment moment = after_call(script, thread, actor->birth_call, SCENE->stretch.from_ns);
    if (thread->id == thread->process)
        fire_life(&moment, LIFE_START, 0, 0, 0);
    fire_life(&moment, LIFE_LWP_START, 0, 0, 0);
    end_call_firing(&moment.firing, 0);
    fire_call(&moment, SCRIPT_CALL_RETURN);
}

/* As the thread stood when the event came. */
static struct moment moment_of_event(struct script *script)
{
    const struct happening *happening = &script->happening;
    const struct event *event = &happening->event;
    struct moment moment = { script, .instant = at_event(happening->number),
                             .time_ns = happening->time_ns };
    if (event->kind == EVENT_SYSCALL || event->kind == EVENT_ENTER)
        begin_call_firing(&moment.firing, &event->registers);
    else
        begin_firing(&moment.firing, 0, &event->registers);
    return moment;
}

static void fire_exit(struct script *script)
{
    struct moment moment = moment_of_event(script);
    int status = (int)script->happening.event.result;
    int reason = WIFSIGNALED(status) ? CLD_KILLED : CLD_EXITED;
    SCENE->task.status = status;
    /* The recorder never sees this signal arrive. */
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && SCENE->task.thread_count == 1) {
        memcpy(SCENE->signal, &(siginfo_t){ .si_signo = SIGKILL }, SIGINFO_SIZE);
        fire_life(&moment, LIFE_SIGNAL_HANDLE, SIGKILL, (uintptr_t)SCENE->signal, 0);
    }
    fire_life(&moment, LIFE_LWP_EXIT, 0, 0, 0);
    if (SCENE->task.thread_count == 1)
        fire_life(&moment, LIFE_EXIT, WCOREDUMP(status) ? CLD_DUMPED : (uint64_t)reason, 0, 0);
}

static void see_event(struct script *script, const struct replay_thread *thread,
                      const struct event *event)
{
    struct happening *happening = &script->happening;
    *happening = (struct happening){ true, *event, script->replayer->pending_number,
                                     SCENE->stretch.end_ns, script->on_stage };
    happening->actor->seen_ns = happening->time_ns;
    if (event->kind == EVENT_SYSCALL)
        signals_note_call(happening->actor, thread, event);
    if (event->kind == EVENT_EXIT) {
        fire_exit(script);
        cast_remove(script, happening->actor);
        happening->actor = NULL;
    } else if ((event->kind == EVENT_SYSCALL || event->kind == EVENT_ENTER) &&
               !thread->is_in_call && SCENE->entered != happening->number) {
        struct moment moment = moment_of_event(script);
        moment.instant =
            (struct scene_instant){ happening->number, event->ticks, event->registers.pc };
        moment.time_ns = SCENE->stretch.to_ns;
        fire_entry(&moment);
    }
}

static void see_signal(struct script *script, const struct item *item)
{
    siginfo_t info = { 0 };
    memcpy(&info, item->data, MIN(item->size, sizeof(info)));
    memcpy(SCENE->signal, &info, sizeof(info));
    if (!is_fault(&info))
        return;
    /* The replay stops short of an instruction that faults, but the program did reach it. */
    if (info.si_signo != SIGTRAP)
        hooks_fire(script);
    struct moment moment = moment_of_event(script);
    fire_life(&moment, LIFE_FAULT, signals_fault_kind(&info), (uintptr_t)SCENE->signal, 0);
}

void events_see_item(struct replayer *replayer, struct replay_thread *thread,
                     const struct item *item)
{
    struct script *script = replayer->hooks.context;
    struct happening *happening = &script->happening;
    if (!script->control)
        return;
    if (item->type == ITEM_EVENT) {
        see_event(script, thread, &item->event);
    } else if (item->type == ITEM_SIGINFO && happening->actor && thread->host) {
        see_signal(script, item);
    } else if (item->type == ITEM_REGISTERS) {
        happening->handler = item->registers.general.pc;
    } else if (item->type == ITEM_EXEC) {
        happening->has_executed = true;
    }
    happening->has_new_code |= item->type == ITEM_EXEC ||
                               (item->type == ITEM_MAP && item->map.protection & PROT_EXEC) ||
                               (item->type == ITEM_PROTECT && item->span.value & PROT_EXEC);
    happening->has_spawned |= item->type == ITEM_SPAWN;
}

static void note_children(struct script *script)
{
    struct happening *happening = &script->happening;
    VEC_EACH (thread, &script->replayer->threads) {
        if (cast_find(script, (*thread)->id))
            continue;
        happening->child = cast_add(script, *thread, happening->actor, happening->time_ns);
        happening->child->is_unborn = true;
        happening->child->birth_call = (uint32_t)happening->event.code;
    }
}

void events_note_outcome(struct script *script, const struct replay_thread *thread)
{
    struct happening *happening = &script->happening;
    if (happening->has_executed && happening->actor)
        cast_execute(script, happening->actor, thread);
    if (happening->has_spawned)
        note_children(script);
    if (happening->has_new_code)
        cast_doubt_code(script);
}

static void fire_creation(const struct moment *moment, const struct actor *child)
{
    uint64_t task = (uintptr_t)&SCENE->other;
    cast_describe(moment->script, child, &SCENE->other);
    fire_life(moment, LIFE_LWP_CREATE, task, task, 0);
    if (SCENE->other.tid == SCENE->other.pid)
        fire_life(moment, LIFE_CREATE, task, 0, 0);
}

/* Only a call that names its receiver tells who that was. */
static void fire_sending(const struct moment *moment, const struct event *event)
{
    bool names_both = event->code == SYS_tgkill || event->code == SYS_rt_tgsigqueueinfo;
    int32_t first = (int32_t)syscall_argument(&event->registers, 0);
    int32_t id = (int32_t)syscall_argument(&event->registers, names_both);
    uint64_t signal = (uint32_t)syscall_argument(&event->registers, names_both + 1U);
    if (!(names_both || event->code == SYS_kill || event->code == SYS_tkill ||
          event->code == SYS_rt_sigqueueinfo) ||
        event->result || id <= 0 || !signal)
        return;
    const struct actor *receiver = cast_find(moment->script, (uint32_t)id);
    uint64_t task = (uintptr_t)&SCENE->other;
    SCENE->other = (struct scene_task){ first, id };
    if (receiver)
        cast_describe(moment->script, receiver, &SCENE->other);
    bool is_dropped = receiver && signals_would_discard(receiver, signal);
    fire_life(moment, is_dropped ? LIFE_SIGNAL_DISCARD : LIFE_SIGNAL_SEND, task, task, signal);
}

static void fire_return(struct script *script, const struct replay_thread *thread)
{
    const struct happening *happening = &script->happening;
    const struct event *event = &happening->event;
    int64_t result = (int64_t)event->result;
    /* The kernel no longer knows which call that was, so a live probe does not fire either. */
    if (event->code == SYS_rt_sigreturn)
        return;
    struct moment moment = after_call(script, thread, event->code, happening->time_ns);
    if (is_restart(result))
        registers_of(&moment.firing)->rip += SYSCALL_LENGTH;
    end_call_firing(&moment.firing, event->result);
    if (happening->has_executed)
        fire_life(&moment, LIFE_EXEC_SUCCESS, 0, 0, 0);
    else if (is_exec_call(event->code))
        fire_life(&moment, LIFE_EXEC_FAILURE, -event->result, 0, 0);
    else if (event->code == SYS_rt_sigtimedwait && result > 0)
        fire_life(&moment, LIFE_SIGNAL_CLEAR, event->result, 0, 0);
    else
        fire_sending(&moment, event);
    fire_call(&moment, SCRIPT_CALL_RETURN);
}

void events_fire_outcome(struct script *script, const struct replay_thread *thread)
{
    const struct happening *happening = &script->happening;
    struct moment moment = moment_of_event(script);
    struct script_firing writer = moment.firing;
    if (!happening->has_executed)
        watches_fire(script, &writer, moment.instant, moment.time_ns);
    if (happening->child)
        fire_creation(&moment, happening->child);
    if (happening->event.kind == EVENT_SYSCALL)
        fire_return(script, thread);
    else if (happening->event.kind == EVENT_SIGNAL)
        fire_life(&moment, LIFE_SIGNAL_HANDLE, happening->event.code, (uintptr_t)SCENE->signal,
                  happening->handler);
}
