/* Walks over the kernel's own structures: process ids, ancestry, command lines and paths. */
#include "runtime/platform.h"

/* 0 if it cannot be read. */
INLINE uint64_t peek(uint64_t address)
{
    uint64_t word;
    read_kernel(&word, sizeof(word), address);
    return word;
}

INLINE uint64_t peek32(uint64_t address)
{
    uint32_t word;
    read_kernel(&word, sizeof(word), address);
    return word;
}

INLINE uint64_t upid_at_level(uint64_t pid, uint64_t level)
{
    return pid + OFFSET_OF(pid, numbers) + level * SIZE_OF(upid);
}

/* Runs once, in the tracer's own thread. */
ROUTINE rt_learn_pid_namespace(void)
{
    uint64_t pid = peek(current_task() + OFFSET_OF(task_struct, thread_pid));
    CONTROL->pid_level = peek32(pid + OFFSET_OF(pid, level));
    CONTROL->pid_namespace = peek(upid_at_level(pid, CONTROL->pid_level) + OFFSET_OF(upid, ns));
    return 0;
}

INLINE uint64_t pid_number(uint64_t pid)
{
    uint64_t upid = upid_at_level(pid, CONTROL->pid_level);
    if (SETTING(in_pid_namespace) && (peek32(pid + OFFSET_OF(pid, level)) < CONTROL->pid_level ||
                                      peek(upid + OFFSET_OF(upid, ns)) != CONTROL->pid_namespace))
        return 0;
    return pid ? peek32(upid + OFFSET_OF(upid, nr)) : 0;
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
    uint64_t pid;
    if (SETTING(in_pid_namespace)) {
        uint64_t leader = peek(task + OFFSET_OF(task_struct, group_leader));
        pid = pid_number(peek(leader + OFFSET_OF(task_struct, thread_pid)));
    } else {
        pid = peek32(task + OFFSET_OF(task_struct, tgid));
    }
    state->found = pid == state->wanted;
    if (state->found || !pid)
        return true;
    state->task = peek(task + OFFSET_OF(task_struct, real_parent));
    return false;
}
DEFINE_LOOP(ascending, 1)

/* Whether the current process is `pid` or descends from it. */
ROUTINE rt_descends_from(struct scratch *scratch, uint64_t pid)
{
    if (!scratch)
        return 0;
    *ascending_state(scratch) = (struct ascending){ current_task(), pid, false };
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
    if (mm && mm == peek(current_task() + OFFSET_OF(task_struct, mm)) && size &&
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
    if (kept) {
        read_kernel_string(kept, COMMAND_LINE_SIZE, address_of(scratch) + buffer);
        return address_of(kept);
    }
    map_update(MAP(command_lines), key, at(scratch, buffer), 0);
    kept = map_find(MAP(command_lines), key);
    return kept ? address_of(kept) : address_of(scratch) + buffer;
}

#define LONGEST_NAME 255

/* Builds a path from its end towards its start. */
struct climbing {
    uint64_t dentry, mount; /* a struct vfsmount */
    uint64_t root_dentry, root_mount;
    uint64_t start, limit;
};

INLINE bool prepend_name(struct scratch *scratch, struct climbing *state)
{
    uint64_t name = state->dentry + OFFSET_OF(dentry, d_name);
    uint64_t length = peek32(name + OFFSET_OF(qstr, len)) & LONGEST_NAME;
    if (state->start - state->limit <= length)
        return false;
    state->start -= length;
    uint64_t text = peek(name + OFFSET_OF(qstr, name));
    read_kernel(at(scratch, state->start), masked(length, LONGEST_NAME), text);
    return true;
}

INLINE bool climbing_step(struct scratch *scratch, struct climbing *state)
{
    if (state->dentry == state->root_dentry && state->mount == state->root_mount)
        return true;
    if (state->dentry == peek(state->mount + OFFSET_OF(vfsmount, mnt_root))) {
        uint64_t mount = state->mount - OFFSET_OF(mount, mnt);
        uint64_t parent = peek(mount + OFFSET_OF(mount, mnt_parent));
        state->dentry = peek(mount + OFFSET_OF(mount, mnt_mountpoint));
        state->mount = parent + OFFSET_OF(mount, mnt);
        return parent == mount || !parent;
    }
    uint64_t parent = peek(state->dentry + OFFSET_OF(dentry, d_parent));
    if (!parent || !prepend_name(scratch, state))
        return true;
    /* A file that is in no directory, such as a memfd, has only its name. */
    if (parent == state->dentry)
        return true;
    *at(scratch, --state->start) = '/';
    state->dentry = parent;
    return false;
}
DEFINE_LOOP(climbing, 1)

/*
 * Writes the path of a `struct path`, as the current process would see it, somewhere in the
 * LONGEST_PATH bytes at `buffer`. Gives the offset where it starts, or NOT_FOUND for a bad pointer.
 */
ROUTINE rt_file_path(struct scratch *scratch, uint64_t buffer, uint64_t path)
{
    uint64_t dentry = peek(path + OFFSET_OF(path, dentry));
    if (!scratch || !dentry)
        return NOT_FOUND;
    uint64_t root = peek(current_task() + OFFSET_OF(task_struct, fs)) + OFFSET_OF(fs_struct, root);
    uint64_t end = buffer + LONGEST_PATH - 1;
    *at(scratch, end) = 0;
    struct climbing *state = climbing_state(scratch);
    state->dentry = dentry;
    state->mount = peek(path + OFFSET_OF(path, mnt));
    state->root_dentry = peek(root + OFFSET_OF(path, dentry));
    state->root_mount = peek(root + OFFSET_OF(path, mnt));
    state->start = end;
    state->limit = buffer;
    climbing_run(scratch);
    if (state->start == end && peek(dentry + OFFSET_OF(dentry, d_parent)))
        *at(scratch, --state->start) = '/';
    return state->start;
}
