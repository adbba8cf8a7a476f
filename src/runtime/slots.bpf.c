/* A firing's scratch space: finding a slot, and the memory that a script manages by itself. */
#include "runtime/platform.h"

/* For when the first slot is taken. Gives a slot's number, or NOT_FOUND with the drop counted. */
ROUTINE rt_claim_slot(void)
{
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return NOT_FOUND;
#pragma nounroll
    for (uint64_t slot = 0; slot < SETTING(slot_count); slot++)
        if (!__sync_lock_test_and_set(&cpu->slot_busy[masked(slot, MAX_SLOTS - 1)], 1))
            return slot;
    __sync_fetch_and_add(&cpu->drops[DROP_NO_SLOT], 1);
    return NOT_FOUND;
}

/* Finds the slot that an earlier program of this firing marked with `owner`. */
ROUTINE rt_resume_slot(uint64_t owner)
{
    uint8_t *cpu = (uint8_t *)this_cpu();
    if (!cpu)
        return NOT_FOUND;
#pragma nounroll
    for (uint64_t slot = 0; slot < SETTING(slot_count); slot++) {
        struct scratch *scratch =
            (struct scratch *)(cpu + SLOTS_OFFSET + masked(slot, ~0ULL) * SETTING(slot_size));
        if (scratch->owner == owner) {
            scratch->owner = 0;
            return slot;
        }
    }
    return NOT_FOUND;
}

struct zeroing {
    uint64_t next, end;
};

INLINE bool zeroing_step(struct scratch *scratch, struct zeroing *state)
{
    if (state->next >= state->end)
        return true;
    *word_at(scratch, state->next) = 0;
    state->next += sizeof(uint64_t);
    return false;
}
DEFINE_LOOP(zeroing, 8)

/* Gives the offset of memory that lasts for the firing, or NOT_FOUND. */
ROUTINE rt_allocate(struct scratch *scratch, uint64_t size, uint64_t zeroed)
{
    if (!scratch || size >= SETTING(alloca_size) - scratch->allocated)
        return NOT_FOUND;
    uint64_t offset = SETTING(alloca_offset) + scratch->allocated;
    /* A terminator follows each block, since scripts read copyin()'s bytes as a string. */
    scratch->allocated += (size + 8) & ~7ULL;
    *at(scratch, offset + size) = 0;
    if (zeroed) {
        *zeroing_state(scratch) = (struct zeroing){ offset, offset + size };
        zeroing_run(scratch);
    }
    return offset;
}

INLINE bool fits(uint64_t offset, uint64_t size, uint64_t start, uint64_t end)
{
    return offset >= start && offset <= end && size <= end - offset;
}

/*
 * Copies to an address that the script gave, which must be in its own scratch space or global
 * variables. Gives 0, or 1 if the source is bad, or 2 if the destination is.
 */
ROUTINE rt_store(struct scratch *scratch, uint64_t to, uint64_t from, uint64_t size,
                 uint64_t from_user)
{
    if (!scratch)
        return 2;
    uint64_t in_scratch = to - address_of(scratch);
    uint64_t in_globals = to - address_of(CONTROL + 1);
    void *target;
    if (fits(in_scratch, size, sizeof(*scratch), SETTING(alloca_offset) + scratch->allocated)) {
        target = at(scratch, in_scratch);
        size = masked(size, SETTING(scratch_mask));
    } else if (fits(in_globals, size, 0, SETTING(globals_size))) {
        target = (uint8_t *)(CONTROL + 1) + at_most(in_globals, SETTING(globals_size));
        size = at_most(size, SETTING(globals_size));
    } else {
        return 2;
    }
    return (from_user ? read_user(target, size, from) : read_kernel(target, size, from)) != 0;
}
