/* Puts one file's island in a process, and its patches. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "inject/injection.h"

#define REACH (2047 * MIB)
#define LOWEST_ADDRESS MIB
/* For the heap above a program, and the stack below its mapping. */
#define ROOM_TO_GROW (1024 * MIB)
#define MOST_TRIES 8

struct span {
    uint64_t start, end;
};

static struct span span_of(const struct elf_file *file, uint64_t bias)
{
    struct span span = { UINT64_MAX, 0 };
    VEC_EACH (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        span.start = MIN(span.start, bias + segment->address);
        span.end = MAX(span.end, bias + segment->address + segment->memory_size);
    }
    return span;
}

/* At the top of a gap, and below the file if it can be, where nothing will want to grow. Or 0. */
static uint64_t find_room(const struct mappings *mappings, struct span file, uint64_t size)
{
    uint64_t below = 0, above = 0, gap_start = LOWEST_ADDRESS;
    VEC_EACH (mapping, mappings) {
        uint64_t gap_end = mapping->start - (strcmp(mapping->path, "[stack]") ? 0 : ROOM_TO_GROW);
        gap_end = MIN(gap_end, (file.start + REACH) / RESIDENT_PAGE * RESIDENT_PAGE);
        uint64_t address = gap_end - size;
        if (gap_end >= gap_start + size && address + REACH >= file.end) {
            if (address < file.start)
                below = address;
            else if (!above)
                above = address;
        }
        gap_start = MAX(gap_start, mapping->end);
    }
    return below ? below : above;
}

static bool map_island(struct injection *injection, struct frozen *frozen, struct graft *graft,
                       uint64_t size, struct error *err)
{
    int cause = EEXIST;
    for (int tries = 0; tries < MOST_TRIES && cause == EEXIST; tries++) {
        AUTO_ARENA struct arena arena = { 0 };
        struct mappings mappings;
        int64_t result = 0;
        if (!maps_read(&arena, injection->pid, &mappings, err))
            return false;
        graft->island = find_room(&mappings, span_of(graft->plan->file, graft->bias), size);
        const uint64_t arguments[6] = { graft->island, size, PROT_READ | PROT_EXEC,
                                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE,
                                        UINT64_MAX };
        if (!graft->island)
            cause = ENOMEM;
        else if (!frozen)
            cause = post_map_code(injection->world, graft->island, size);
        else if (frozen_call(frozen, SYS_mmap, arguments, &result, err))
            cause = result < 0 ? (int)-result : 0;
        else
            return false;
    }
    return !cause || fail(err, NOWHERE, cause, "cannot map code near %s in pid %d",
                          graft->plan->file->path, injection->pid);
}

static uint64_t relocated(const struct island *island, uint64_t address)
{
    size_t low = 0, high = island->relocations.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct relocation *relocation = &island->relocations.items[middle];
        if (relocation->from == address)
            return relocation->to;
        if (relocation->from < address)
            low = middle + 1;
        else
            high = middle;
    }
    return address;
}

static void move_threads(struct frozen *frozen, const struct island *island)
{
    if (!island->relocations.count)
        return;
    VEC_EACH (thread, &frozen->threads) {
        uint64_t to = relocated(island, thread->registers.rip);
        if (to != thread->registers.rip) {
            thread->registers.rip = to;
            tracee_set_registers(thread->tid, &thread->registers);
        }
        stack_places places = frozen_interruptions(frozen, thread);
        VEC_EACH (place, &places) {
            uint64_t from = 0;
            memory_read(frozen->memory, *place, &from, sizeof(from));
            to = relocated(island, from);
            if (to != from)
                memory_write(frozen->memory, *place, &to, sizeof(to));
        }
    }
}

static bool check_originals(const struct injection *injection, const struct graft *graft,
                            const struct island *island, struct error *err)
{
    VEC_EACH (patch, &island->patches) {
        uint8_t now[LONGEST_PATCH];
        if (memory_read(injection->memory, patch->address, now, patch->length) != patch->length ||
            memcmp(now, patch->original, patch->length) != 0)
            return fail(err, NOWHERE, 0,
                        "the code at 0x%lx in %s is not as in the file; a debugger or another "
                        "tracer may be at work there",
                        patch->address - graft->bias, graft->plan->file->path);
    }
    return true;
}

static bool write_down(struct injection *injection, struct graft *graft,
                       const struct island *island, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct journal *journal = &injection->journal;
    VEC(struct change) changes = { 0 };
    VEC_EACH (patch, &island->patches) {
        struct change change = { patch->address, patch->length, CHANGE_PATCH };
        memcpy(change.original, patch->original, patch->length);
        memcpy(change.bytes, patch->bytes, patch->length);
        VEC_PUSH(&arena, &changes, change);
    }
    for (size_t i = 0; i < graft->plan->semaphore_count; i++)
        VEC_PUSH(&arena, &changes,
                 (struct change){ graft->bias + graft->plan->semaphores[i], 0, CHANGE_SEMAPHORE });
    /* A file that comes back takes its former place, or the journal would soon be full. */
    if (!graft->end_change) {
        /* Its semaphores count as raised only if a patch after this mark is in place. */
        VEC_PUSH(&journal->arena, &journal->changes, (struct change){ .kind = CHANGE_ISLAND });
        graft->first_change = journal->changes.count;
    }
    if (!journal_put(journal, injection->memory, graft->first_change, changes.items, changes.count,
                     err))
        return false;
    graft->end_change = graft->first_change + changes.count;
    return true;
}

static bool apply(struct injection *injection, const struct patch *patch, struct error *err)
{
    if (!patch->breakpoint_target)
        return memory_write(injection->memory, patch->address, patch->bytes, patch->length) ==
                   patch->length ||
               fail(err, NOWHERE, errno, "cannot write to the code of pid %d", injection->pid);
    if (!injection->keeper)
        injection->keeper =
            keeper_create(injection->pid, injection->station + offsetof(struct resident, is_live));
    return injection->keeper ? keeper_add(injection->keeper, patch, err)
                             : fail(err, NOWHERE, errno, "cannot make a table of breakpoints");
}

static void raise_semaphores(const struct injection *injection, const struct graft *graft)
{
    for (size_t i = 0; i < graft->plan->semaphore_count; i++) {
        uint64_t address = graft->bias + graft->plan->semaphores[i];
        uint16_t count = 0;
        if (memory_read(injection->memory, address, &count, sizeof(count)) && ++count)
            memory_write(injection->memory, address, &count, sizeof(count));
    }
}

/* A file that comes back to the same place finds its island still there. */
static struct graft *find_or_add(struct injection *injection, const struct graft_plan *plan,
                                 uint64_t bias)
{
    VEC_EACH (graft, &injection->grafts)
        if (graft->plan == plan && graft->bias == bias)
            return graft;
    VEC_PUSH(&injection->journal.arena, &injection->grafts, (struct graft){ plan, bias });
    return &injection->grafts.items[injection->grafts.count - 1];
}

bool injection_has_graft(const struct injection *injection, const struct elf_file *file,
                         uint64_t bias)
{
    VEC_EACH (graft, &injection->grafts)
        if (graft->is_loaded && graft->plan->file == file && graft->bias == bias)
            return true;
    return false;
}

bool injection_graft(struct injection *injection, struct frozen *frozen,
                     const struct graft_plan *plan, uint64_t bias, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct journal *journal = &injection->journal;
    struct graft *graft = find_or_add(injection, plan, bias);
    uint64_t size = round_up(MAX(island_size(plan->patches), 1), RESIDENT_PAGE);
    bool is_new = !graft->island;
    graft->is_loaded = true; /* so that a failure is not met again and again */
    if (is_new && !map_island(injection, frozen, graft, size, err)) {
        graft->island = 0;
        return false;
    }
    if (is_new)
        VEC_PUSH(&journal->arena, &journal->changes,
                 (struct change){ graft->island, size, CHANGE_ISLAND });
    bool is_blank = !graft->end_change;
    struct island island =
        build_island(&arena, plan->patches, bias, graft->island,
                     injection->station + RESIDENT_PAGE + resident_exports()->hook);
    if (!check_originals(injection, graft, &island, err) ||
        !write_down(injection, graft, &island, err))
        return false;
    if (is_blank &&
        memory_write(injection->memory, graft->island, island.bytes, island.size) != island.size)
        return fail(err, NOWHERE, errno, "cannot write to pid %d", injection->pid);
    if (frozen)
        move_threads(frozen, &island);
    VEC_EACH (patch, &island.patches)
        if (!apply(injection, patch, err))
            return false;
    raise_semaphores(injection, graft);
    return true;
}

void injection_drop(struct injection *injection, struct graft *graft)
{
    for (size_t i = graft->first_change; i < graft->end_change; i++) {
        const struct change *change = &injection->journal.changes.items[i];
        if (injection->keeper && change->kind == CHANGE_PATCH && change->size == 1)
            keeper_forget(injection->keeper, change->address);
    }
    journal_void(&injection->journal, injection->memory, graft->first_change, graft->end_change);
    graft->is_loaded = false;
}
