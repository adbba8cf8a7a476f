#include "replay/timeline/landmarks.h"

#include <string.h>

#include "x86/decode.h"

bool landmark_of_end(struct log_reader *log, struct instant *instant, struct error *err)
{
    struct log_position position = log_tell(log);
    struct item item;
    enum log_result result = log_seek_last_block(log, err) ? LOG_ITEM : LOG_DAMAGED;
    *instant = (struct instant){ log_tell(log).events_before };
    while (result == LOG_ITEM && (result = log_next(log, &item, err)) == LOG_ITEM) {
        const struct event *event = &item.event;
        if (item.type == ITEM_EVENT && event->kind != EVENT_EXIT)
            *instant =
                (struct instant){ log_tell(log).events_before - 1, event->thread, event->ticks,
                                  event->registers.pc, event->registers.r[RCX] };
    }
    /* Damage is reported when the replay comes to it. */
    return log_seek(log, position, err);
}

bool landmark_of_process(struct log_reader *log, uint32_t first, uint32_t process,
                         struct instant *instant, struct error *err)
{
    struct log_position position = log_tell(log);
    struct item item;
    enum log_result result;
    uint64_t found = first == process ? position.events_before : 0;
    uint32_t owner = 0;
    while ((result = log_next(log, &item, err)) == LOG_ITEM) {
        bool is_born = item.type == ITEM_SPAWN && item.spawn.thread == process;
        if (is_born && item.spawn.process != process)
            owner = item.spawn.process;
        else if (is_born && found)
            break; /* the number has been used again */
        else if (is_born || (item.type == ITEM_EXEC && item.number == process))
            found = log_tell(log).events_before;
    }
    *instant = (struct instant){ found, .count = NO_COUNT };
    if ((result == LOG_DAMAGED && !found) || !log_seek(log, position, err))
        return false;
    if (!found && owner)
        return fail(err, NOWHERE, 0, "%u is a thread of process %u", process, owner);
    return found ||
           fail(err, NOWHERE, 0, "the recording has no process %u; `unstir ps` lists those it has",
                process);
}

bool landmark_siginfo(struct log_reader *log, siginfo_t *info)
{
    struct log_position position = log_tell(log);
    struct error ignored;
    struct item item;
    bool is_found = false;
    if (log_next(log, &item, &ignored) == LOG_ITEM && item.type == ITEM_EVENT)
        while (!is_found && log_next(log, &item, &ignored) == LOG_ITEM && item.type != ITEM_EVENT)
            is_found = item.type == ITEM_SIGINFO && item.size == sizeof(*info);
    if (is_found)
        memcpy(info, item.data, sizeof(*info));
    return log_seek(log, position, &ignored) && is_found;
}
