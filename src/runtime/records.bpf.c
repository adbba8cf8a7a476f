/* Moving finished records to the consumer's buffer, at once or by way of a speculation. */
#include "runtime/platform.h"

/* Room for `size` bytes in one half of this CPU's buffer, or NULL. */
INLINE uint8_t *reserve_in_half(struct buffer_state *buffer, uint64_t half, uint64_t size)
{
    uint32_t key = current_cpu() * 2 + (uint32_t)half;
    uint8_t *bytes = map_find(MAP(records), &key);
    if (!bytes)
        return NULL;
    uint64_t capacity = SETTING(record_capacity);
    uint64_t offset = __sync_fetch_and_add(&buffer->used[masked(half, 1)], size);
    bytes += at_most(offset, capacity);
    if (offset + size > capacity) {
        *(uint64_t *)bytes = 0;
        return NULL;
    }
    if (offset < capacity / 4 && offset + size >= capacity / 4 &&
        SETTING(record_policy) == POLICY_SWITCH)
        wake_consumer();
    return bytes;
}

INLINE uint8_t *reserve(uint64_t size, enum drop_kind loss)
{
    struct cpu_state *cpu = this_cpu();
    if (!cpu)
        return NULL;
    struct buffer_state *buffer = &cpu->buffers[BUFFER_RECORDS];
    uint64_t half = buffer->active & 1;
    uint8_t *room = reserve_in_half(buffer, half, size);
    if (room)
        return room;

    if (SETTING(record_policy) == POLICY_RING && size <= SETTING(record_capacity)) {
        buffer->used[masked(half ^ 1, 1)] = 0;
        buffer->active = half ^ 1;
        room = reserve_in_half(buffer, half ^ 1, size);
        if (room)
            return room;
    } else if (SETTING(record_policy) == POLICY_FILL) {
        CONTROL->activity = ACTIVITY_STOPPED;
        wake_consumer();
    }
    __sync_fetch_and_add(&cpu->drops[at_most(loss, DROP_KIND_COUNT - 1)], 1);
    return NULL;
}

/* An urgent record asks the consumer to act, so it must not wait for the next poll. */
ROUTINE rt_commit(struct scratch *scratch, uint64_t record, uint64_t urgent)
{
    if (!scratch)
        return 0;
    struct record_header *header = (struct record_header *)at(scratch, record);
    header->cpu = current_cpu();
    uint64_t size = header->size;
    uint8_t *room =
        reserve(size, header->clause == RECORD_FAULT ? DROP_FAULT_IN_ERROR : DROP_RECORD);
    if (room)
        read_kernel(room, at_most(size, SETTING(largest_record)), address_of(header));
    if (urgent)
        wake_consumer();
    return 0;
}

/*
 * A speculation is shared by all CPUs, so its state is one word. Whoever leaves last, once it has
 * been closed, carries out the commit or discard.
 */
#define SPECULATION_VISITOR UINT64_C(1)
#define SPECULATION_VISITORS UINT64_C(0xffff)
#define SPECULATION_OPEN (UINT64_C(1) << 16)
#define SPECULATION_CLOSED (UINT64_C(1) << 17)
#define SPECULATION_KEPT (UINT64_C(1) << 18)
#define MOST_RACES 16

struct speculation {
    uint64_t state;
    uint64_t used;
    uint64_t full_at; /* 1 + the offset of the first record that did not fit, or 0 */
    uint8_t bytes[];
};

INLINE struct speculation *find_speculation(uint64_t id)
{
    uint32_t key = (uint32_t)id - 1;
    return id <= SETTING(speculation_count) ? map_find(MAP(speculations), &key) : NULL;
}

struct seeking {
    uint64_t id;
};

INLINE bool seeking_step(struct scratch *scratch, struct seeking *state)
{
    (void)scratch;
    struct speculation *speculation = find_speculation(++state->id);
    if (!speculation) {
        state->id = 0;
        return true;
    }
    return __sync_val_compare_and_swap(&speculation->state, 0, SPECULATION_OPEN) == 0;
}
DEFINE_LOOP(seeking, 1)

ROUTINE rt_speculation(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    seeking_state(scratch)->id = 0;
    seeking_run(scratch);
    uint64_t id = seeking_state(scratch)->id;
    if (!id)
        count_drop(DROP_NO_SPECULATION);
    return id;
}

/* Becomes a visitor of a speculation that is open, and sets `flags` on it. */
INLINE bool enter(struct speculation *speculation, uint64_t flags)
{
#pragma nounroll
    for (int race = 0; race < MOST_RACES; race++) {
        uint64_t state = *(volatile uint64_t *)&speculation->state;
        if ((state & (SPECULATION_OPEN | SPECULATION_CLOSED)) != SPECULATION_OPEN)
            return false;
        uint64_t entered = (state + SPECULATION_VISITOR) | flags;
        if (__sync_val_compare_and_swap(&speculation->state, state, entered) == state)
            return true;
    }
    count_drop(DROP_SPECULATIVE);
    return false;
}

static __attribute__((noinline)) int leave(struct speculation *speculation, uint64_t timestamp_ns)
{
    uint64_t state = __sync_fetch_and_add(&speculation->state, -SPECULATION_VISITOR);
    if (!(state & SPECULATION_CLOSED) || (state & SPECULATION_VISITORS) != 1)
        return 0;
    uint64_t size = speculation->full_at ? speculation->full_at - 1 : speculation->used;
    if (state & SPECULATION_KEPT && size) {
        struct record_header *header =
            (struct record_header *)reserve(sizeof(*header) + size, DROP_RECORD);
        if (header) {
            *header = (struct record_header){ .size = (uint32_t)(sizeof(*header) + size),
                                              .clause = RECORD_COMMITTED,
                                              .timestamp_ns = timestamp_ns,
                                              .cpu = current_cpu() };
            read_kernel(header + 1, at_most(size, SETTING(speculation_size)),
                        address_of(speculation->bytes));
        }
    }
    speculation->used = 0;
    speculation->full_at = 0;
    __sync_lock_test_and_set(&speculation->state, 0);
    return 0;
}

/* Records for a speculation that is not open, or for 0, vanish: the script asked for that. */
ROUTINE rt_speculate(struct scratch *scratch, uint64_t record, uint64_t id)
{
    struct speculation *speculation = find_speculation(id);
    if (!scratch || !speculation || !enter(speculation, 0))
        return 0;
    struct record_header *header = (struct record_header *)at(scratch, record);
    header->cpu = current_cpu();
    uint64_t capacity = SETTING(speculation_size);
    uint64_t size = header->size;
    uint64_t offset = __sync_fetch_and_add(&speculation->used, size);
    if (offset + size <= capacity) {
        read_kernel(speculation->bytes + at_most(offset, capacity), at_most(size, capacity),
                    address_of(header));
    } else {
        if (offset <= capacity)
            speculation->full_at = offset + 1;
        count_drop(DROP_SPECULATIVE);
    }
    leave(speculation, scratch->timestamp_ns);
    return 0;
}

ROUTINE rt_end_speculation(struct scratch *scratch, uint64_t id, uint64_t keep,
                           uint64_t timestamp_ns)
{
    struct speculation *speculation = find_speculation(id);
    if (scratch && speculation &&
        enter(speculation, SPECULATION_CLOSED | (keep & 1) * SPECULATION_KEPT))
        leave(speculation, timestamp_ns);
    return 0;
}
