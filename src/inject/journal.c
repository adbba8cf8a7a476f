#include "inject/journal.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

#include "inject/world.h"

#define MAGIC UINT64_C(0x6c6e726a72747364)
#define MOST_CHANGES ((JOURNAL_SIZE - sizeof(struct journal_head)) / sizeof(struct change))
#define MOST_NUDGES 40
#define NUDGE_US 100
/* Enough to get past the vDSO's own frames. */
#define CALLER_SEARCH_WORDS 24

struct journal_head {
    uint64_t magic;
    uint32_t version, tracer;
    uint64_t count;
};

static uint64_t address_of_change(const struct journal *journal, size_t index)
{
    return journal->address + sizeof(struct journal_head) + index * sizeof(struct change);
}

/* What lies past the journal's room is the process's own memory. */
static bool write_changes(const struct journal *journal, int memory, size_t first, size_t end)
{
    end = MIN(end, MOST_CHANGES);
    size_t size = first < end ? (end - first) * sizeof(struct change) : 0;
    return !size || memory_write(memory, address_of_change(journal, first),
                                 journal->changes.items + first, size) == size;
}

bool journal_flush(struct journal *journal, int memory, struct error *err)
{
    struct journal_head head = { MAGIC, JOURNAL_VERSION, (uint32_t)journal->tracer,
                                 MIN(journal->changes.count, MOST_CHANGES) };
    if (!write_changes(journal, memory, journal->written_count, journal->changes.count) ||
        memory_write(memory, journal->address, &head, sizeof(head)) != sizeof(head))
        return fail(err, NOWHERE, errno, "cannot write to the process");
    journal->written_count = journal->changes.count;
    return true;
}

bool journal_put(struct journal *journal, int memory, size_t first, const struct change *changes,
                 size_t count, struct error *err)
{
    if (first + count > MOST_CHANGES)
        return fail(err, NOWHERE, 0, "a process can take no more than %zu patches", MOST_CHANGES);
    while (journal->changes.count < first + count)
        VEC_PUSH(&journal->arena, &journal->changes, (struct change){ 0 });
    for (size_t i = 0; i < count; i++)
        journal->changes.items[first + i] = changes[i];
    journal->written_count = MIN(journal->written_count, first);
    return journal_flush(journal, memory, err);
}

void journal_void(struct journal *journal, int memory, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        journal->changes.items[i].kind = CHANGE_VOID;
    write_changes(journal, memory, first, end);
}

static bool is_world_file(const struct mapping *mapping)
{
    return mapping && strcmp(mapping->path, "/memfd:" WORLD_FILE_NAME) == 0;
}

static bool is_journal(const struct mapping *mapping)
{
    return is_world_file(mapping) && !mapping->is_shared;
}

static bool is_in_place(int memory, const struct change *patch)
{
    uint8_t now[LONGEST_PATCH];
    return patch->kind == CHANGE_PATCH && patch->size <= LONGEST_PATCH &&
           memory_read(memory, patch->address, now, patch->size) == patch->size &&
           memcmp(now, patch->bytes, patch->size) == 0;
}

static void lower_semaphores(struct journal *journal, int memory)
{
    bool is_still_loaded = false;
    for (size_t i = 0; i < journal->changes.count; i++) {
        const struct change *change = &journal->changes.items[i];
        uint16_t count = 0;
        if (change->kind == CHANGE_ISLAND)
            is_still_loaded = false;
        is_still_loaded = is_still_loaded || is_in_place(memory, change);
        if (change->kind != CHANGE_SEMAPHORE)
            continue;
        journal_void(journal, memory, i, i + 1);
        if (is_still_loaded && memory_read(memory, change->address, &count, sizeof(count)) &&
            count--)
            memory_write(memory, change->address, &count, sizeof(count));
    }
}

static bool is_in_use(const struct journal *journal, uint64_t address)
{
    VEC_EACH (change, &journal->changes)
        if ((change->kind == CHANGE_STATION || change->kind == CHANGE_ISLAND) &&
            address - change->address < change->size)
            return true;
    return false;
}

static bool is_inside(const struct journal *journal, struct frozen *frozen, uint64_t address,
                      uint64_t stack)
{
    const struct mapping *mapping = maps_find(&frozen->mappings, address);
    if (!mapping || strcmp(mapping->path, "[vdso]") != 0)
        return is_in_use(journal, address);
    uint64_t words[CALLER_SEARCH_WORDS] = { 0 };
    memory_read(frozen->memory, stack, words, sizeof(words));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (is_in_use(journal, words[i]))
            return true;
    return false;
}

static bool needs_our_code(const struct journal *journal, struct frozen *frozen,
                           const struct frozen_thread *thread)
{
    if (is_inside(journal, frozen, thread->registers.rip, thread->registers.rsp))
        return true;
    stack_places places = frozen_interruptions(frozen, thread);
    VEC_EACH (place, &places) {
        uint64_t stack_and_address[2] = { 0 };
        memory_read(frozen->memory, *place - sizeof(uint64_t), stack_and_address,
                    sizeof(stack_and_address));
        if (is_inside(journal, frozen, stack_and_address[1], stack_and_address[0]))
            return true;
    }
    return false;
}

bool journal_see_threads_out(const struct journal *journal, struct frozen *frozen)
{
    struct error ignored;
    for (unsigned nudge = 0; nudge < MOST_NUDGES; nudge++) {
        bool is_clear = true;
        VEC_EACH (thread, &frozen->threads) {
            if (needs_our_code(journal, frozen, thread)) {
                frozen_thaw(thread);
                is_clear = false;
            }
        }
        if (is_clear)
            return true;
        usleep(NUDGE_US + nudge * nudge);
        if (!frozen_settle(frozen, &ignored))
            break;
    }
    return false;
}

static uint64_t word_at(int memory, uint64_t address)
{
    uint64_t word = 0;
    memory_read(memory, address, &word, sizeof(word));
    return word;
}

/* A patch in padding is the second half of a jump, and nothing else would get a thread out of it.
 */
static void take_second_jumps(const struct journal *journal, struct frozen *frozen)
{
    enum {
        JUMP = 0xe9,
        JUMP_LENGTH = 5
    };
    VEC_EACH (thread, &frozen->threads) {
        stack_places places = frozen_interruptions(frozen, thread);
        VEC_PUSH(&frozen->arena, &places, 0);
        VEC_EACH (place, &places) {
            uint64_t address = *place ? word_at(frozen->memory, *place) : thread->registers.rip;
            VEC_EACH (change, &journal->changes) {
                int32_t distance;
                if (change->address != address || change->bytes[0] != JUMP ||
                    !is_in_place(frozen->memory, change))
                    continue;
                memcpy(&distance, change->bytes + 1, sizeof(distance));
                address += JUMP_LENGTH + (uint64_t)(int64_t)distance;
                if (*place) {
                    memory_write(frozen->memory, *place, &address, sizeof(address));
                } else if ((int64_t)thread->registers.orig_rax < 0) {
                    thread->registers.rip = address;
                    tracee_set_registers(thread->tid, &thread->registers);
                }
                break;
            }
        }
    }
}

static void unmap_all(struct journal *journal, struct frozen *frozen)
{
    struct error ignored;
    for (size_t i = 0; i < journal->changes.count; i++) {
        struct change change = journal->changes.items[i];
        /* A forked child has no world, and may have something else there. */
        if (change.kind != CHANGE_STATION && change.kind != CHANGE_ISLAND &&
            !(change.kind == CHANGE_WORLD &&
              is_world_file(maps_find(&frozen->mappings, change.address))))
            continue;
        journal_void(journal, frozen->memory, i, i + 1);
        if (change.size)
            FROZEN_MUST(frozen, NULL, &ignored, munmap, change.address, change.size);
    }
    FROZEN_MUST(frozen, NULL, &ignored, munmap, journal->address, JOURNAL_SIZE);
}

void journal_undo(struct journal *journal, struct frozen *frozen, bool may_call)
{
    if (!is_journal(maps_find(&frozen->mappings, journal->address)))
        return;
    VEC_EACH (change, &journal->changes)
        if (change->kind == CHANGE_STATION)
            memory_write(frozen->memory, change->address + offsetof(struct resident, is_live),
                         &(uint32_t){ false }, sizeof(uint32_t));
    lower_semaphores(journal, frozen->memory);
    take_second_jumps(journal, frozen);
    for (size_t i = journal->changes.count; i-- > 0;) {
        const struct change *change = &journal->changes.items[i];
        if (is_in_place(frozen->memory, change))
            memory_write(frozen->memory, change->address, change->original, change->size);
    }
    if (may_call && journal_see_threads_out(journal, frozen)) {
        unmap_all(journal, frozen);
        return;
    }
    for (size_t i = 0; i < journal->changes.count; i++)
        if (journal->changes.items[i].kind == CHANGE_PATCH)
            journal_void(journal, frozen->memory, i, i + 1);
}

/* It is the process's to forge, but all that follows from it is done to that process. */
static bool read_journal(int memory, uint64_t address, struct journal *journal)
{
    struct journal_head head = { 0 };
    memory_read(memory, address, &head, sizeof(head));
    if (head.magic != MAGIC || head.version != JOURNAL_VERSION || head.count > MOST_CHANGES)
        return false;
    journal->address = address;
    journal->tracer = (pid_t)head.tracer;
    journal->changes.items = NEW_ARRAY(&journal->arena, struct change, head.count);
    journal->changes.count =
        memory_read(memory, address_of_change(journal, 0), journal->changes.items,
                    head.count * sizeof(struct change)) /
        sizeof(struct change);
    return true;
}

static bool has_live_tracer(int memory, const struct journal *journal)
{
    VEC_EACH (change, &journal->changes) {
        struct resident resident = { 0 };
        uint32_t owner = 0;
        if (change->kind != CHANGE_STATION)
            continue;
        memory_read(memory, change->address, &resident, offsetof(struct resident, program));
        memory_read(memory, (uintptr_t)resident.post, &owner, sizeof(owner));
        return resident.is_live && owner && !(owner & POST_OWNER_DIED);
    }
    return false;
}

static bool undo_for_the_dead(struct frozen *frozen, void *journal, struct error *err)
{
    (void)err;
    journal_undo(journal, frozen, !has_foreign_seccomp(frozen->pid));
    return true;
}

struct foreign_patches journal_recover(struct arena *arena, pid_t pid)
{
    struct foreign_patches foreign = { 0 };
    struct mappings mappings;
    struct error ignored;
    if (!maps_read(arena, pid, &mappings, &ignored))
        return foreign;
    VEC_EACH (mapping, &mappings) {
        AUTO_CLOSE int memory = is_journal(mapping) ? memory_open(pid) : -1;
        struct journal journal = { 0 };
        if (memory < 0 || !read_journal(memory, mapping->start, &journal))
            continue;
        bool is_live = has_live_tracer(memory, &journal);
        /* Its keeper takes a moment to let go. */
        for (unsigned round = 0; !is_live && round < MOST_NUDGES; round++) {
            if (freeze_process(pid, undo_for_the_dead, &journal, &ignored))
                break;
            usleep(NUDGE_US * round);
        }
        VEC_EACH (change, &journal.changes)
            if (is_in_place(memory, change))
                VEC_PUSH(arena, &foreign.changes, *change);
        if (is_live || foreign.changes.count)
            foreign.tracer = journal.tracer;
        arena_free(&journal.arena);
    }
    return foreign;
}
