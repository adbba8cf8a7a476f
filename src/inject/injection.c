#include "inject/injection.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "inject/resident/frame.h"

/* The kernel keeps other mappings at least this far from where the first stack starts. */
#define LEAST_STACK_ROOM (128 * MIB)

static void note(struct injection *injection, enum change_kind kind, uint64_t address,
                 uint64_t size)
{
    struct journal *journal = &injection->journal;
    VEC_PUSH(&journal->arena, &journal->changes, (struct change){ address, size, kind });
}

static void learn_mappings(struct resident *resident, const struct mappings *mappings)
{
    uint64_t former_end = 0;
    VEC_EACH (mapping, mappings) {
        uint64_t clock = mapping->start + vdso_clock_offset();
        if (strcmp(mapping->path, "[vdso]") == 0 && clock != mapping->start)
            memcpy((void *)&resident->clock_gettime, &clock, sizeof(clock));
        if (strcmp(mapping->path, "[stack]") == 0) {
            uint64_t start = MIN(mapping->start, MAX(former_end, mapping->end - LEAST_STACK_ROOM));
            resident->main_stack = (struct memory_range){ start, mapping->end - start };
        }
        former_end = mapping->end;
    }
}

static bool map_world(struct injection *injection, struct frozen *frozen, uint64_t *address,
                      struct error *err)
{
    const struct world *world = injection->world;
    uint64_t fd = 0;
    struct error ignored;
    if (!frozen_give(frozen, world->fd, injection->station, &fd, err))
        return false;
    bool is_mapped = FROZEN_MUST(frozen, &injection->journal.address, err, mmap, 0, JOURNAL_SIZE,
                                 PROT_READ, MAP_PRIVATE | MAP_NORESERVE, fd, world->size) &&
                     FROZEN_MUST(frozen, address, err, mmap, 0, world->size, PROT_READ | PROT_WRITE,
                                 MAP_SHARED, fd, 0);
    FROZEN_MUST(frozen, NULL, &ignored, close, fd);
    if (!is_mapped)
        return false;
    note(injection, CHANGE_WORLD, *address, world->size);
    /* A child is another process, and may be about to give up its rights. */
    return journal_flush(&injection->journal, injection->memory, err) &&
           FROZEN_MUST(frozen, NULL, err, madvise, *address, world->size, MADV_DONTFORK) &&
           FROZEN_MUST(frozen, NULL, err, madvise, *address, world->size, MADV_DONTDUMP);
}

static bool move_in(struct injection *injection, struct frozen *frozen, const bpf_code *program,
                    struct resident *resident, struct error *err)
{
    struct station_bytes built;
    uint64_t world = 0, bequest = 0;
    if (!station_build(&frozen->arena, resident, program, 0, &built, err) ||
        !FROZEN_MUST(frozen, &bequest, err, mmap, 0, RESIDENT_PAGE + built.size,
                     PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX))
        return false;
    uint64_t station = injection->station = bequest + RESIDENT_PAGE;
    note(injection, CHANGE_STATION, station, built.size);
    /* See resident/forks.agent.c. */
    note(injection, CHANGE_ISLAND, bequest, RESIDENT_PAGE);
    resident->code = (struct memory_range){ station, built.size };
    if (!FROZEN_MUST(frozen, NULL, err, mprotect, bequest, UINT64_C(2) * RESIDENT_PAGE,
                     PROT_READ | PROT_WRITE) ||
        !FROZEN_MUST(frozen, NULL, err, madvise, station, RESIDENT_PAGE, MADV_WIPEONFORK) ||
        !map_world(injection, frozen, &world, err))
        return false;
    world_describe(injection->world, world, resident);
    return station_build(&frozen->arena, resident, program, station, &built, err) &&
           (memory_write(injection->memory, station, built.bytes, built.size) == built.size ||
            fail(err, NOWHERE, errno, "cannot write to pid %d", injection->pid));
}

struct injection *injection_begin(struct frozen *frozen, struct world *world,
                                  const bpf_code *program, int64_t clock_offset_ns,
                                  struct error *err)
{
    struct injection *injection = must_calloc(1, sizeof(*injection));
    *injection = (struct injection){ frozen->pid, world, fcntl(frozen->memory, F_DUPFD_CLOEXEC, 3),
                                     .journal.tracer = getpid() };
    struct resident resident = { .is_live = true, .clock_offset_ns = clock_offset_ns };
    resident_introduce(&resident, frozen->pid);
    learn_mappings(&resident, &frozen->mappings);
    if (move_in(injection, frozen, program, &resident, err))
        return injection;

    struct error ignored;
    if (injection->journal.address)
        FROZEN_MUST(frozen, NULL, &ignored, munmap, injection->journal.address, JOURNAL_SIZE);
    VEC_EACH (change, &injection->journal.changes)
        FROZEN_MUST(frozen, NULL, &ignored, munmap, change->address, change->size);
    injection_free(injection);
    return NULL;
}

static bool undo(struct frozen *frozen, void *context, struct error *err)
{
    struct injection *injection = context;
    /* What this freeze has mapped is not among those that it began with. */
    if (!maps_read(&frozen->arena, frozen->threads.items[0].tid, &frozen->mappings, err))
        return false;
    journal_undo(&injection->journal, frozen, !has_foreign_seccomp(frozen->pid));
    return true;
}

bool injection_undo(struct injection *injection, bool is_held, struct error *err)
{
    if (injection->keeper)
        keeper_disarm(injection->keeper);
    return (is_held ? freeze_held : freeze_process)(injection->pid, undo, injection, err);
}

void injection_abandon(struct injection *injection, struct frozen *frozen)
{
    struct error ignored;
    undo(frozen, injection, &ignored);
}

void injection_free(struct injection *injection)
{
    if (!injection)
        return;
    keeper_close(injection->keeper);
    close_fd(&injection->memory);
    arena_free(&injection->journal.arena);
    free(injection);
}

void injection_set_layout(struct injection *injection, struct thread_layout layout)
{
    memory_write(injection->memory, injection->station + offsetof(struct resident, layout), &layout,
                 sizeof(layout));
}

void injection_pause(struct injection *injection, struct frozen *frozen)
{
    struct frozen_thread *thread = frozen->threads.items;
    uint64_t image = injection->station + RESIDENT_PAGE;
    const uint64_t words[] = { image + resident_exports()->resume, ERRAND_PAUSE,
                               thread->registers.rip };
    uint64_t stack = thread->registers.rsp - RED_ZONE - sizeof(words);
    if (memory_write(frozen->memory, stack, words, sizeof(words)) != sizeof(words))
        return;
    thread->registers.rsp = stack;
    thread->registers.rip = image + resident_exports()->hook;
    tracee_set_registers(thread->tid, &thread->registers);
}
