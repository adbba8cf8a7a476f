/* Walks over the kernel's own structures: process ids, ancestry and command lines. */
#include "runtime/pids.h"

#define ONLY_IF_ABSENT 1 /* BPF_NOEXIST */

/* Runs once, in the tracer's own thread. */
ROUTINE rt_learn_viewpoint(void)
{
    uint64_t pid = peek(current_task() + OFFSET_OF(task_struct, thread_pid));
    CONTROL->pid_level = peek32(pid + OFFSET_OF(pid, level));
    CONTROL->pid_namespace = peek(upid_at_level(pid, CONTROL->pid_level) + OFFSET_OF(upid, ns));
    uint64_t root = peek(current_task() + OFFSET_OF(task_struct, fs)) + OFFSET_OF(fs_struct, root);
    CONTROL->root_dentry = peek(root + OFFSET_OF(path, dentry));
    CONTROL->root_mount = peek(root + OFFSET_OF(path, mnt));
    return 0;
}

/* The number that a `struct pid` has in the tracer's namespace, or 0 if it has none there. */
ROUTINE rt_pid_number(struct scratch *scratch, uint64_t pid)
{
    return scratch ? pid_number(pid) : 0;
}

struct ascending {
    uint64_t task, wanted, found;
};

INLINE bool ascending_step(struct scratch *scratch, struct ascending *state)
{
    (void)scratch;
    uint64_t task = state->task;
    uint64_t pid = process_number(task);
    state->found = pid == state->wanted;
    if (state->found || !pid)
        return true;
    state->task = peek(task + OFFSET_OF(task_struct, real_parent));
    return false;
}
DEFINE_LOOP(ascending, 1)

/* Whether a task's process is `pid` or descends from it. A task of 0 is the current one. */
ROUTINE rt_descends_from(struct scratch *scratch, uint64_t pid, uint64_t task)
{
    if (!scratch)
        return 0;
    *ascending_state(scratch) = (struct ascending){ task ? task : current_task(), pid, false };
    ascending_run(scratch);
    return ascending_state(scratch)->found;
}

struct joining {
    uint64_t next, end;
};

INLINE bool joining_step(struct scratch *scratch, struct joining *state)
{
    if (state->next >= state->end)
        return true;
    uint8_t *byte = at(scratch, state->next++);
    if (!*byte)
        *byte = ' ';
    return false;
}
DEFINE_LOOP(joining, 8)

/* A child that has not yet run another program has a copy of its parent's. */
INLINE bool has_current_command_line(uint64_t task, uint64_t mm)
{
    uint64_t current = current_task();
    uint64_t own = peek(current + OFFSET_OF(task_struct, mm));
    return own == mm || (peek(task + OFFSET_OF(task_struct, real_parent)) == current &&
                         peek(task + OFFSET_OF(task_struct, self_exec_id)) ==
                             peek(current + OFFSET_OF(task_struct, self_exec_id)) &&
                         peek(mm + OFFSET_OF(mm_struct, arg_start)) ==
                             peek(own + OFFSET_OF(mm_struct, arg_start)));
}

/*
 * Gives the address of a task's command line, or 0. It is kept in a table, because scripts save the
 * pointer and read it in a later probe. Only the current process's memory can be read, so another
 * gets what was last seen of it, or else its name. `buffer` has room for COMMAND_LINE_SIZE bytes.
 */
ROUTINE rt_command_line(struct scratch *scratch, uint64_t task, uint64_t buffer)
{
    if (!scratch)
        return 0;
    uint64_t mm = peek(task + OFFSET_OF(task_struct, mm));
    /* The second word changes with each exec. */
    uint64_t key[2] = { peek32(task + OFFSET_OF(task_struct, tgid)),
                        peek(task + OFFSET_OF(task_struct, self_exec_id)) };
    uint64_t start = peek(mm + OFFSET_OF(mm_struct, arg_start));
    uint64_t size = peek(mm + OFFSET_OF(mm_struct, arg_end)) - start;
    if (mm && size && has_current_command_line(task, mm) &&
        read_user(at(scratch, buffer), at_most(size, COMMAND_LINE_SIZE), start) == 0) {
        uint64_t end = buffer + at_most(size, COMMAND_LINE_SIZE) - 1;
        *joining_state(scratch) = (struct joining){ buffer, end };
        joining_run(scratch);
        *at(scratch, end) = 0;
    } else {
        void *known = map_find(MAP(command_lines), key);
        if (known)
            return address_of(known);
        read_kernel_string(at(scratch, buffer), COMMAND_LINE_SIZE,
                           task + OFFSET_OF(task_struct, comm));
    }
    /* An update would move the element, and the pointers that were given out would dangle. */
    void *kept = map_find(MAP(command_lines), key);
    if (!kept) {
        /* Linux 6.1 takes no value from scratch space, so the element starts as an empty string. */
        map_update(MAP(command_lines), key, &CONTROL->zero, ONLY_IF_ABSENT);
        kept = map_find(MAP(command_lines), key);
    }
    if (!kept)
        return address_of(scratch) + buffer;
    read_kernel_string(kept, COMMAND_LINE_SIZE, address_of(scratch) + buffer);
    return address_of(kept);
}
