/* Finds a mount for a file that is known only by its dentry, as one in the page cache is. */
#include "runtime/platform.h"

INLINE uint64_t word_or_zero(uint64_t address)
{
    uint64_t word;
    read_kernel(&word, sizeof(word), address);
    return word;
}

struct seeking {
    uint64_t dentry;
    uint64_t head, link, link_offset, is_ring;
    uint64_t mount, root, ancestor; /* the mount in hand, while `ancestor` climbs to its root */
    uint64_t found, found_root;
};

INLINE bool take_next_mount(struct seeking *state)
{
    uint64_t node = word_or_zero(state->link);
    if (!node || node == state->head)
        return true;
    state->mount = state->is_ring ? node - state->link_offset : node;
    state->link = state->mount + state->link_offset;
    state->root =
        word_or_zero(state->mount + OFFSET_OF(mount, mnt) + OFFSET_OF(vfsmount, mnt_root));
    /* One that is its own parent is in nobody's tree. */
    if (word_or_zero(state->mount + OFFSET_OF(mount, mnt_parent)) != state->mount)
        state->ancestor = state->root == state->found_root ? state->root : state->dentry;
    return false;
}

INLINE bool seeking_step(struct scratch *scratch, struct seeking *state)
{
    (void)scratch;
    if (!state->ancestor)
        return take_next_mount(state);
    if (state->ancestor != state->root) {
        uint64_t parent = word_or_zero(state->ancestor + OFFSET_OF(dentry, d_parent));
        state->ancestor = parent == state->ancestor ? 0 : parent;
        return false;
    }
    state->found = state->mount + OFFSET_OF(mount, mnt);
    state->found_root = state->root;
    state->ancestor = 0;
    return state->is_ring != 0;
}
DEFINE_LOOP(seeking, 1)

/*
 * Gives the oldest `struct vfsmount` that shows the dentry, or 0. A file system lists its mounts in
 * a ring, oldest first, or in a chain, newest first; `link_offset` is where a mount has its link.
 */
ROUTINE rt_mount_of(struct scratch *scratch, uint64_t dentry, uint64_t link_offset,
                    uint64_t is_ring)
{
    if (!scratch)
        return 0;
    struct seeking *state = seeking_state(scratch);
    state->dentry = dentry;
    state->head = word_or_zero(dentry + OFFSET_OF(dentry, d_sb)) + OFFSET_OF(super_block, s_mounts);
    state->link = state->head;
    state->link_offset = link_offset;
    state->is_ring = is_ring;
    state->ancestor = state->found = state->found_root = 0;
    seeking_run(scratch);
    return state->found;
}
