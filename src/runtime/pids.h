/* Process ids as the tracer's pid namespace numbers them. Only routines include this. */
#pragma once

#include "runtime/peek.h"

INLINE uint64_t upid_at_level(uint64_t pid, uint64_t level)
{
    return pid + OFFSET_OF(pid, numbers) + level * SIZE_OF(upid);
}

/* The number of a `struct pid`, or 0 if it has none there. */
INLINE uint64_t pid_number(uint64_t pid)
{
    uint64_t upid = upid_at_level(pid, CONTROL->pid_level);
    if (SETTING(in_pid_namespace) && (peek32(pid + OFFSET_OF(pid, level)) < CONTROL->pid_level ||
                                      peek(upid + OFFSET_OF(upid, ns)) != CONTROL->pid_namespace))
        return 0;
    return pid ? peek32(upid + OFFSET_OF(upid, nr)) : 0;
}

/* From what generated code reads for `pid`: in a pid namespace, that is a `struct pid`. */
INLINE uint32_t pid_of(uint64_t process)
{
    return (uint32_t)(SETTING(in_pid_namespace) ? pid_number(process) : process);
}

INLINE uint64_t process_number(uint64_t task)
{
    if (!SETTING(in_pid_namespace))
        return peek32(task + OFFSET_OF(task_struct, tgid));
    uint64_t leader = peek(task + OFFSET_OF(task_struct, group_leader));
    return pid_number(peek(leader + OFFSET_OF(task_struct, thread_pid)));
}
