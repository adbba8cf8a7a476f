/* The paths of files and control groups, built from their last names towards the root. */
#include "runtime/peek.h"

#define LONGEST_NAME 255
#define PIPE_FILES 0x50495045
#define SOCKET_FILES 0x534f434b
#define ANONYMOUS_FILES 0x09041934

struct climbing {
    uint64_t node;  /* a struct dentry or struct cgroup, or a number that is being spelt */
    uint64_t mount; /* a struct vfsmount */
    uint64_t start, limit;
};

INLINE struct climbing *begin_path(struct scratch *scratch, uint64_t buffer, uint64_t node)
{
    struct climbing *state = (struct climbing *)scratch->loop;
    state->node = node;
    state->start = buffer + LONGEST_PATH - 1;
    state->limit = buffer;
    *at(scratch, state->start) = 0;
    return state;
}

INLINE void prepend_byte(struct scratch *scratch, struct climbing *state, uint8_t byte)
{
    *at(scratch, --state->start) = byte;
}

/* Leaves room for one more byte. */
INLINE bool prepend(struct scratch *scratch, struct climbing *state, uint64_t text, uint64_t length)
{
    length &= LONGEST_NAME;
    if (state->start - state->limit <= length)
        return false;
    state->start -= length;
    read_kernel(at(scratch, state->start), masked(length, LONGEST_NAME), text);
    return true;
}

/* The unused start of the buffer serves to measure the text. */
INLINE bool prepend_string(struct scratch *scratch, struct climbing *state, uint64_t text)
{
    if (state->start - state->limit <= LONGEST_NAME + 1)
        return false;
    long size = read_kernel_string(at(scratch, state->limit), LONGEST_NAME + 1, text);
    return size > 0 && prepend(scratch, state, text, (uint64_t)size - 1);
}

INLINE bool prepend_name(struct scratch *scratch, struct climbing *state, uint64_t dentry)
{
    uint64_t name = dentry + OFFSET_OF(dentry, d_name);
    return prepend(scratch, state, peek(name + OFFSET_OF(qstr, name)),
                   peek32(name + OFFSET_OF(qstr, len)));
}

INLINE uint64_t finish_path(struct scratch *scratch, struct climbing *state)
{
    if (!*at(scratch, state->start))
        prepend_byte(scratch, state, '/');
    return state->start;
}

struct spelling {
    struct climbing path;
};

INLINE bool spelling_step(struct scratch *scratch, struct spelling *state)
{
    prepend_byte(scratch, &state->path, (uint8_t)('0' + state->path.node % 10));
    state->path.node /= 10;
    return !state->path.node;
}
DEFINE_LOOP(spelling, 1)

#define PREPEND_LITERAL(scratch, state, literal)                     \
    _Pragma("unroll") for (int i = sizeof(literal) - 2; i >= 0; i--) \
        prepend_byte(scratch, state, (uint8_t)(literal)[i])

/* A file that is in no directory is named as /proc names it: pipe:[12], anon_inode:[eventfd]. */
INLINE uint64_t name_rootless(struct scratch *scratch, struct climbing *state, uint64_t dentry)
{
    uint64_t system = peek(dentry + OFFSET_OF(dentry, d_sb));
    uint64_t magic = peek(system + OFFSET_OF(super_block, s_magic));
    uint64_t name = peek(dentry + OFFSET_OF(dentry, d_name) + OFFSET_OF(qstr, name));
    uint8_t initial = (uint8_t)peek32(name);
    if (magic != SOCKET_FILES && initial && initial != '/') {
        prepend_name(scratch, state, dentry);
        if (magic == ANONYMOUS_FILES)
            PREPEND_LITERAL(scratch, state, "anon_inode:");
        return state->start;
    }
    prepend_byte(scratch, state, ']');
    state->node = peek(peek(dentry + OFFSET_OF(dentry, d_inode)) + OFFSET_OF(inode, i_ino));
    spelling_run(scratch);
    PREPEND_LITERAL(scratch, state, ":[");
    uint64_t type = peek(system + OFFSET_OF(super_block, s_type));
    if (magic == PIPE_FILES)
        PREPEND_LITERAL(scratch, state, "pipe");
    else if (magic == SOCKET_FILES)
        PREPEND_LITERAL(scratch, state, "socket");
    else
        prepend_string(scratch, state, peek(type + OFFSET_OF(file_system_type, name)));
    return state->start;
}

INLINE bool climbing_step(struct scratch *scratch, struct climbing *state)
{
    if (state->node == CONTROL->root_dentry && state->mount == CONTROL->root_mount)
        return true;
    if (state->node == peek(state->mount + OFFSET_OF(vfsmount, mnt_root))) {
        uint64_t mount = state->mount - OFFSET_OF(mount, mnt);
        uint64_t parent = peek(mount + OFFSET_OF(mount, mnt_parent));
        state->node = peek(mount + OFFSET_OF(mount, mnt_mountpoint));
        state->mount = parent + OFFSET_OF(mount, mnt);
        return parent == mount || !parent;
    }
    uint64_t parent = peek(state->node + OFFSET_OF(dentry, d_parent));
    if (!parent || parent == state->node || !prepend_name(scratch, state, state->node))
        return true;
    prepend_byte(scratch, state, '/');
    state->node = parent;
    return false;
}
DEFINE_LOOP(climbing, 1)

/*
 * Writes the path of a `struct path` somewhere in the LONGEST_PATH bytes at `buffer`. It starts at
 * the tracer's root, or else at the root of the file's mount namespace. Gives the offset where it
 * starts, or NOT_FOUND for a bad pointer.
 */
ROUTINE rt_file_path(struct scratch *scratch, uint64_t buffer, uint64_t path)
{
    uint64_t dentry = peek(path + OFFSET_OF(path, dentry));
    uint64_t parent = peek(dentry + OFFSET_OF(dentry, d_parent));
    if (!scratch || !parent)
        return NOT_FOUND;
    struct climbing *state = begin_path(scratch, buffer, dentry);
    state->mount = peek(path + OFFSET_OF(path, mnt));
    if (parent == dentry && dentry != peek(state->mount + OFFSET_OF(vfsmount, mnt_root)))
        return name_rootless(scratch, state, dentry);
    climbing_run(scratch);
    return finish_path(scratch, state);
}

struct grouping {
    struct climbing path;
};

INLINE bool grouping_step(struct scratch *scratch, struct grouping *state)
{
    uint64_t group = state->path.node;
    uint64_t parent =
        peek(group + OFFSET_OF(cgroup, self) + OFFSET_OF(cgroup_subsys_state, parent));
    uint64_t name = peek(peek(group + OFFSET_OF(cgroup, kn)) + OFFSET_OF(kernfs_node, name));
    if (!parent || !prepend_string(scratch, &state->path, name))
        return true;
    prepend_byte(scratch, &state->path, '/');
    state->path.node = parent - OFFSET_OF(cgroup, self);
    return false;
}
DEFINE_LOOP(grouping, 1)

/* The same for a `struct cgroup`, from the root of its hierarchy. */
ROUTINE rt_cgroup_path(struct scratch *scratch, uint64_t buffer, uint64_t group)
{
    if (!scratch || !peek(group + OFFSET_OF(cgroup, kn)))
        return NOT_FOUND;
    struct climbing *state = begin_path(scratch, buffer, group);
    grouping_run(scratch);
    return finish_path(scratch, state);
}
