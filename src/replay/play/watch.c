/* Works out which watchpoints a move has fired. traps.c makes the hardware stop it in time. */
#include <assert.h>
#include <string.h>

#include "replay/play/internal.h"

#define SHORT_ADDRESS_LIMIT (UINT64_C(1) << 32)

bool replay_can_watch(uint64_t address, uint64_t size)
{
    return size && size <= WATCH_SIZE_LIMIT && address <= ADDRESS_LIMIT - size &&
           !touches_reserved_range(address, size);
}

struct watchpoint *replay_add_watchpoint(struct replayer *replayer, uint32_t process,
                                         uint64_t address, uint64_t size, unsigned kinds)
{
    assert(replayer->keeps_flags);
    if (!replay_can_watch(address, size))
        return NULL;
    struct watchpoint *watch = must_calloc(1, sizeof(*watch) + 2 * size);
    *watch = (struct watchpoint){ process, address, size, kinds, .is_stale = true };
    watch->value = (uint8_t *)(watch + 1);
    watch->old_value = watch->value + size;
    VEC_PUSH(&replayer->arena, &replayer->watchpoints, watch);
    return watch;
}

void replay_remove_watchpoint(struct replayer *replayer, struct watchpoint *watchpoint)
{
    size_t kept = 0;
    VEC_EACH (each, &replayer->watchpoints)
        if (*each != watchpoint)
            replayer->watchpoints.items[kept++] = *each;
    replayer->watchpoints.count = kept;
    free(watchpoint);
}

void watch_forget_values(struct replayer *replayer)
{
    VEC_EACH (watch, &replayer->watchpoints)
        (*watch)->is_stale = true;
}

/* Finds the watched memory of one space in another, which may share it under any address. */
static bool locate(struct watchpoint *watch, const struct space *own, const struct space *space)
{
    watch->here = watch->address;
    const struct area *home = own == space ? NULL : space_find(own, watch->address);
    if (!home || !(home->flags & MAPPED_SHARED))
        return own == space;
    uint64_t offset = home->offset + watch->address - home->start;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        watch->here = area->start + offset - area->offset;
        if (area->flags & MAPPED_SHARED && area->file == home->file && offset >= area->offset &&
            watch->here + watch->size <= area->end)
            return true;
    }
    return false;
}

void watch_begin_move(struct replayer *replayer)
{
    VEC_EACH (each, &replayer->watchpoints) {
        struct watchpoint *watch = *each;
        const struct replay_thread *owner = replay_find_process(replayer, watch->process);
        uint64_t offset = watch->touched_size ? watch->touched_address - watch->address : 0;
        memcpy(watch->old_value + offset, watch->value + offset, watch->touched_size);
        watch->fired = watch->registers = 0;
        watch->touched_size = watch->first_count = 0;
        watch->has_changed = false;
        watch->is_here = owner && locate(watch, owner->task.space, replayer->current->task.space);
        if (owner && watch->is_stale) {
            watch->known_size = task_read(&owner->task, watch->address, watch->value, watch->size);
            memcpy(watch->old_value, watch->value, watch->known_size);
            watch->is_stale = false;
        }
    }
}

static void add_touched(struct watchpoint *watch, uint64_t start, uint64_t end)
{
    if (watch->touched_size) {
        start = MIN(start, watch->touched_address);
        end = MAX(end, watch->touched_address + watch->touched_size);
    }
    watch->touched_address = start;
    watch->touched_size = end - start;
}

static bool overlaps(const struct watchpoint *watch, struct x86_access access)
{
    return watch->is_here && access.address < watch->here + watch->size &&
           access.address + access.size > watch->here;
}

static void fire(struct watchpoint *watch, struct x86_access access)
{
    if (!overlaps(watch, access))
        return;
    uint64_t start = MAX(access.address, watch->here) - watch->here;
    uint64_t end = MIN(access.address + access.size - watch->here, watch->size);
    watch->fired |= access.kinds & watch->kinds;
    if (access.kinds & WATCH_WRITES)
        add_touched(watch, watch->address + start, watch->address + end);
}

/* For a write that we cannot place: fires for the bytes that differ. */
static void fire_for_change(struct watchpoint *watch, const struct task *owner)
{
    size_t known_size = task_read(owner, watch->address, watch->value, watch->size);
    size_t start = 0, end = MIN(known_size, watch->known_size);
    watch->is_stale |= known_size != watch->known_size;
    if (!memcmp(watch->value, watch->old_value, end))
        return;
    while (watch->value[start] == watch->old_value[start])
        start++;
    while (watch->value[end - 1] == watch->old_value[end - 1])
        end--;
    watch->fired |= watch->kinds & WATCH_WRITES;
    add_touched(watch, watch->address + start, watch->address + end);
}

static bool is_blamed(const struct watchpoint *watch, struct x86_access access, struct clue clue)
{
    if (clue.fault_address)
        return overlaps(watch, (struct x86_access){ clue.fault_address, access.size });
    if (!clue.has_trapped || !watch->registers)
        return false;
    /* With DR6 empty, a read is still certain, since only one such watchpoint gets registers. */
    return clue.blamed_registers ? clue.blamed_registers & watch->registers
                                 : access.kinds & watch->kinds;
}

static void note_access(struct replayer *replayer, struct x86_access access, struct clue clue)
{
    VEC_EACH (each, &replayer->watchpoints) {
        struct watchpoint *watch = *each;
        bool is_cleared = clue.blamed_registers && !(clue.blamed_registers & watch->registers);
        if (access.certainty == X86_EXACTLY || (access.certainty == X86_AT_MOST && !is_cleared))
            fire(watch, access);
        else if (access.certainty == X86_SOMEWHERE && is_blamed(watch, access, clue))
            fire(watch, (struct x86_access){ watch->here, watch->size, access.kinds });
        else if (watch->is_here && access.kinds & WATCH_WRITES)
            watch->may_have_changed = true;
    }
}

/* A bit for each element that the store makes. */
static uint64_t stored_elements(const struct vectors *vectors, struct x86_mask mask, uint64_t count)
{
    uint64_t bits = 0;
    if (mask.kind == X86_MASK_SIGNS) {
        uint8_t bytes[VECTORS_YMM_SIZE];
        vectors_ymm(vectors, mask.number, bytes);
        for (uint64_t i = 0; i < count; i++)
            bits |= (uint64_t)(bytes[(i + 1) * mask.element_size - 1] >> 7) << i;
        return bits;
    }
    bits = vectors_opmask(vectors, mask.number) & UINT64_MAX >> (64 - count);
    return mask.kind == X86_MASK_PACKED && bits ? UINT64_MAX >> (64 - __builtin_popcountll(bits))
                                                : bits;
}

/* With AVX-512 a short memset() is such a store, and its operand covers the neighbours. */
static void note_masked_store(struct replayer *replayer, struct x86_access store)
{
    uint64_t size = store.mask.element_size, count = store.size / size;
    uint64_t stored = stored_elements(&replayer->current->vectors, store.mask, count);
    for (uint64_t i = 0; i < count; i++)
        if (stored >> i & 1)
            note_access(replayer, (struct x86_access){ store.address + i * size, size, X86_WRITES },
                        (struct clue){ 0 });
}

void watch_note_accesses(struct replayer *replayer, const struct x86_accesses *accesses,
                         struct clue clue)
{
    for (size_t i = 0; i < accesses->count; i++) {
        if (accesses->items[i].mask.kind && replay_save_vectors(replayer, replayer->current))
            note_masked_store(replayer, accesses->items[i]);
        else
            note_access(replayer, accesses->items[i], clue);
    }
}

struct x86_accesses watch_find_accesses(const struct task *task,
                                        const struct x86_instruction *instruction, bool is_after)
{
    const struct registers *registers = &task->registers;
    return x86_find_accesses(
        instruction, (struct x86_state){ registers->general.r, registers->general.flags,
                                         registers->fs_base, registers->gs_base, is_after });
}

/* The iterations from `first`, counted from 0, and before `end`. */
struct iteration_span {
    uint64_t first, end;
};

/* Which iterations touch the watchpoint, if the first makes the access. */
static struct iteration_span span_of(const struct watchpoint *watch, struct x86_access access,
                                     bool goes_down)
{
    uint64_t end = watch->here + watch->size, access_end = access.address + access.size;
    if (goes_down ? access_end <= watch->here : access.address >= end)
        return (struct iteration_span){ UINT64_MAX, UINT64_MAX };
    uint64_t gap =
        goes_down ? MAX(access_end, end) - end : MAX(watch->here, access.address) - access.address;
    uint64_t reach = goes_down ? access_end - watch->here : end - access.address;
    return (struct iteration_span){ gap / access.size, (reach + access.size - 1) / access.size };
}

/* 32-bit addresses wrap round, so the arithmetic holds only this far. */
static uint64_t iterations_before_wrap(const struct general_registers *registers, uint64_t size)
{
    uint64_t low = MIN((uint32_t)registers->r[RSI], (uint32_t)registers->r[RDI]);
    uint64_t high = MAX((uint32_t)registers->r[RSI], (uint32_t)registers->r[RDI]);
    return registers->flags & DIRECTION_FLAG ? low / size + 1
                                             : (SHORT_ADDRESS_LIMIT - high + size - 1) / size;
}

uint64_t watch_limit_iterations(const struct replayer *replayer,
                                const struct x86_instruction *instruction,
                                const struct x86_accesses *accesses, bool merges)
{
    const struct general_registers *registers = &replayer->current->task.registers.general;
    uint64_t limit = UINT64_MAX;
    for (const struct x86_access *at = accesses->items; at < accesses->items + accesses->count;
         at++) {
        VEC_EACH (watch, &replayer->watchpoints) {
            if (!(*watch)->is_here || !((*watch)->kinds & at->kinds))
                continue;
            struct iteration_span span = span_of(*watch, *at, registers->flags & DIRECTION_FLAG);
            if (span.first != UINT64_MAX)
                limit = MIN(limit, merges ? span.end : span.first + 1);
            if (instruction->has_short_address)
                limit = MIN(limit, iterations_before_wrap(registers, at->size));
        }
    }
    return limit;
}

void watch_note_iterations(struct replayer *replayer, const struct x86_accesses *first,
                           uint64_t start_count, uint64_t count)
{
    bool goes_down = replayer->current->task.registers.general.flags & DIRECTION_FLAG;
    for (size_t i = 0; count && i < first->count; i++) {
        struct x86_access access = first->items[i];
        VEC_EACH (watch, &replayer->watchpoints) {
            uint64_t skipped = span_of(*watch, access, goes_down).first;
            if (access.kinds & WATCH_WRITES && skipped < count)
                (*watch)->first_count = start_count - skipped;
        }
        access.address -= goes_down ? (count - 1) * access.size : 0;
        access.size *= count;
        note_access(replayer, access, (struct clue){ 0 });
    }
}

void watch_note_item(struct replayer *replayer, const struct replay_thread *thread,
                     const struct item *item)
{
    VEC_EACH (each, &replayer->watchpoints) {
        struct watchpoint *watch = *each;
        struct x86_access access = { item->span.address, item->span.size, WATCH_WRITES };
        switch (item->type) {
        case ITEM_WRITE:
            access.size = item->size;
            if (thread->host == replayer->current->host)
                fire(watch, access);
            break;
        case ITEM_MAP:
        case ITEM_UNMAP:
        case ITEM_ADVISE:
            watch->may_have_changed |= overlaps(watch, access);
            break;
        case ITEM_REMAP:
        case ITEM_FILE_DATA:
        case ITEM_FILE_CUT:
            watch->may_have_changed = true;
            break;
        case ITEM_EXEC:
            watch->is_stale = true;
            watch->is_here = false;
            break;
        default:
            break;
        }
    }
}

bool watch_end_move(struct replayer *replayer)
{
    bool has_fired = false;
    VEC_EACH (each, &replayer->watchpoints) {
        struct watchpoint *watch = *each;
        const struct replay_thread *owner = replay_find_process(replayer, watch->process);
        if (owner && watch->may_have_changed && !watch->is_stale)
            fire_for_change(watch, &owner->task);
        watch->may_have_changed = false;
        if (owner && watch->touched_size) {
            uint64_t offset = watch->touched_address - watch->address;
            task_read(&owner->task, watch->touched_address, watch->value + offset,
                      watch->touched_size);
            watch->has_changed =
                memcmp(watch->value + offset, watch->old_value + offset, watch->touched_size) != 0;
        }
        has_fired |= watch->fired != 0;
    }
    return has_fired;
}
