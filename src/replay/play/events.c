/* Checks the pending event against the program, applies it, and finds the next. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "replay/inspect/names.h"
#include "replay/play/internal.h"

#define DIVERGED "the replay has diverged"

uint64_t replay_event_count(const struct replayer *replayer)
{
    return log_tell(replayer->log).events_before;
}

bool diverge(const struct replayer *replayer, struct error *err, const char *format, ...)
{
    char how[256], what[EVENT_NAME_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(how, sizeof(how), format, arguments);
    va_end(arguments);
    return fail(err, NOWHERE, 0, DIVERGED " at event %" PRIu64 " (%s in thread %u): %s",
                replayer->pending_number, event_name(&replayer->pending, what),
                replayer->pending.thread, how);
}

static bool compare(const struct replayer *replayer, const char *name, uint64_t value,
                    uint64_t recorded, struct error *err)
{
    return value == recorded ||
           diverge(replayer, err, "%s is 0x%" PRIx64 ", and was 0x%" PRIx64 " when recorded", name,
                   value, recorded);
}

/* The arithmetic flags are left out: some are undefined, and the cache may spoil dead ones. */
static bool check_registers(const struct replayer *replayer, const struct task *task,
                            struct error *err)
{
    const struct general_registers *now = &task->registers.general;
    const struct general_registers *then = &replayer->pending.registers;
    if (!compare(replayer, "rip", now->pc, then->pc, err) ||
        !compare(replayer, "the count of ticks", task->ticks, replayer->pending.ticks, err))
        return false;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        if (!compare(replayer, x86_register_name(i), now->r[i], then->r[i], err))
            return false;
    return compare(replayer, "the direction flag", now->flags & DIRECTION_FLAG,
                   then->flags & DIRECTION_FLAG, err);
}

static bool complete_event(struct replayer *replayer, struct replay_thread *thread,
                           struct error *err)
{
    const struct event *event = &replayer->pending;
    struct task *task = &thread->task;
    if (event->kind == EVENT_START || event->kind == EVENT_EXIT)
        return true;
    if (!check_registers(replayer, task, err))
        return false;
    thread->is_in_call = event->kind == EVENT_ENTER;
    if (!comes_from_instruction(event))
        return true;
    if ((event->kind == EVENT_INSTRUCTION) == (task->agent.exit.kind == EXIT_SYSCALL))
        return diverge(replayer, err, "the program has another instruction there");
    if (event->kind != EVENT_ENTER) {
        complete_exit(&task->agent.exit, event->result, replayer->settings.cpu_number,
                      &task->registers.general);
        thread->is_at_exit = false;
    }
    return true;
}

static bool apply_effects(struct replayer *replayer, struct replay_thread *thread,
                          struct error *err)
{
    for (;;) {
        struct item item;
        enum log_result result = log_peek(replayer->log, &item, err);
        if (result == LOG_DAMAGED)
            return false;
        if (result == LOG_OVER || item.type == ITEM_EVENT || item.type == ITEM_END) {
            if (host_flush(thread, err))
                return true;
            break;
        }
        log_next(replayer->log, &item, err);
        if (replayer->hooks.item)
            replayer->hooks.item(replayer, thread, &item);
        watch_note_item(replayer, thread, &item);
        if (!apply_effect(replayer, &thread, &item, err))
            break;
    }
    if (strncmp(err->text, DIVERGED, strlen(DIVERGED)) != 0)
        error_wrap(err, "at event %" PRIu64, replayer->pending_number);
    return false;
}

bool apply_event(struct replayer *replayer, struct error *err)
{
    struct replay_thread *thread = replayer->current;
    struct item item;
    if (log_next(replayer->log, &item, err) != LOG_ITEM)
        return false;
    if (replayer->hooks.item)
        replayer->hooks.item(replayer, thread, &item);
    if (!complete_event(replayer, thread, err) || !apply_effects(replayer, thread, err))
        return false;
    if (replayer->pending.kind == EVENT_EXIT)
        replay_remove_thread(replayer, thread);
    return find_pending(replayer, err);
}

bool find_pending(struct replayer *replayer, struct error *err)
{
    struct item item;
    enum log_result result = log_peek(replayer->log, &item, err);
    replayer->current = NULL;
    replayer->ending = ENDING_NONE;
    if (result == LOG_DAMAGED)
        return false;
    if (result == LOG_OVER) {
        replayer->ending = ENDING_CUT_SHORT;
        return true;
    }
    if (item.type == ITEM_END) {
        replayer->ending = item.ending.is_early ? ENDING_STOPPED : ENDING_WHOLE;
        replayer->status = (int)item.ending.status;
        replayer->reason = arena_strndup(&replayer->arena, (const char *)item.data, item.size);
        return true;
    }
    replayer->pending = item.event;
    replayer->pending_number = replay_event_count(replayer) + 1;
    bool is_first = replayer->pending_number == 1;
    if (item.type == ITEM_EVENT && is_first == (item.event.kind == EVENT_START))
        replayer->current = is_first
                                ? replay_add_thread(replayer, item.event.thread, item.event.thread)
                                : replay_find_thread(replayer, item.event.thread);
    if (replayer->current && (is_first || replayer->current->host))
        return true;
    return fail(err, NOWHERE, 0, "the recording is damaged: event %" PRIu64 " has no thread",
                replayer->pending_number);
}
