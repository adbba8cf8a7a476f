/* System calls that change the address space. */
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "process/maps.h"
#include "replay/record/files.h"
#include "replay/record/recorder.h"

#define PROTECTIONS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define ADVICE_DONTNEED_LOCKED 24
#define ADVICE_COLLAPSE 25
#define ADVICE_GUARD_INSTALL 102

static uint64_t whole_pages(uint64_t size)
{
    return round_up(size, PAGE_BYTES);
}

void memory_log_map(struct recorder *recorder, struct thread *thread, const struct map *map)
{
    LOG_PUT(recorder->log, ITEM_MAP, *map);
    space_map(thread->task.space, map);
    semaphores_raise(recorder, thread, map);
}

static void log_unmap(struct recorder *recorder, struct thread *thread, uint64_t address,
                      uint64_t size)
{
    struct span span = { address, size };
    LOG_PUT(recorder->log, ITEM_UNMAP, span);
    space_unmap(thread->task.space, address, size);
}

static void check_range(struct recorder *recorder, struct thread *thread, uint64_t address,
                        uint64_t size)
{
    if (touches_reserved_range(address, size))
        recorder_stop(recorder, thread,
                      "its %s of 0x%" PRIx64 "-0x%" PRIx64 " touches the reserved range, 0x%x-0x%x",
                      thread->call.row->name, address, address + size, RESERVED_START,
                      RESERVED_END);
}

void before_range(struct recorder *recorder, struct thread *thread)
{
    check_range(recorder, thread, thread->call.args[0], thread->call.args[1]);
}

/* Code that can run can be read, as on a CPU without protection keys. Our checks of it need that.
 */
static void let_code_be_read(struct call *call)
{
    if (call->args[2] & PROT_EXEC)
        call->args[2] |= PROT_READ;
}

void before_mprotect(struct recorder *recorder, struct thread *thread)
{
    let_code_be_read(&thread->call);
    before_range(recorder, thread);
}

void before_mmap(struct recorder *recorder, struct thread *thread)
{
    let_code_be_read(&thread->call);
    uint64_t flags = thread->call.args[3];
    if (flags & MAP_FIXED && !(flags & MAP_FIXED_NOREPLACE))
        before_range(recorder, thread);
}

void after_mmap(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    uint64_t flags = call->args[3], size = call->args[1];
    if (call->result < 0)
        return;
    if (flags & MAP_HUGETLB) {
        unsigned shift = flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;
        size = round_up(size, shift ? UINT64_C(1) << shift : 2 * MIB);
    }
    struct map map = {
        .address = (uint64_t)call->result,
        .size = whole_pages(size),
        .protection = call->args[2] & PROTECTIONS,
        .flags = flags & MAP_GROWSDOWN ? MAPPED_GROWS_DOWN : 0,
    };
    if ((flags & MAP_TYPE) == MAP_SHARED || (flags & MAP_TYPE) == MAP_SHARED_VALIDATE)
        map.flags |= MAPPED_SHARED;
    else if ((flags & MAP_TYPE) != MAP_PRIVATE)
        recorder_stop(recorder, thread, "mmap with MAP_DROPPABLE is not supported");
    if (flags & MAP_ANONYMOUS) {
        files_map_zeros(recorder, thread, &map);
    } else {
        map.offset = call->args[5];
        files_map(recorder, thread, (int)call->args[4], &map);
    }
    memory_log_map(recorder, thread, &map);
}

void after_munmap(struct recorder *recorder, struct thread *thread)
{
    if (thread->call.result == 0)
        log_unmap(recorder, thread, thread->call.args[0], whole_pages(thread->call.args[1]));
}

/* A call that meets a hole has done its work up to there. */
static uint64_t mapped_size(const struct space *space, uint64_t address, uint64_t size)
{
    uint64_t end = address;
    for (const struct area *area; end - address < size && (area = space_find(space, end));)
        end = area->end;
    return MIN(size, end - address);
}

void after_mprotect(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    struct space *space = thread->task.space;
    struct span span = { call->args[0], whole_pages(call->args[1]), call->args[2] & PROTECTIONS };
    const struct area *first = space_find(space, span.address);
    if (call->result == -ENOMEM && mapped_size(space, span.address, span.size) < span.size)
        span.size = mapped_size(space, span.address, span.size);
    else if (call->result != 0)
        return;
    if (call->args[2] & PROT_GROWSDOWN && first) {
        span.size += span.address - first->start;
        span.address = first->start;
    }
    if (!span.size)
        return;
    LOG_PUT(recorder->log, ITEM_PROTECT, span);
    space_protect(space, span.address, span.size, (unsigned)span.value);
    if (span.value & PROT_WRITE)
        files_note_writable(recorder, thread, span.address, span.size);
}

static bool holds_file(const struct space *space, uint64_t address, uint64_t size)
{
    const struct area *area;
    for (uint64_t at = address; at - address < size && (area = space_find(space, at));
         at = area->end)
        if (area->file)
            return true;
    return false;
}

void before_madvise(struct recorder *recorder, struct thread *thread)
{
    struct call *call = &thread->call;
    int advice = (int)call->args[2];
    before_range(recorder, thread);
    /* As on a kernel that has no guard regions. None lets a file's pages be freed. */
    if (advice >= ADVICE_GUARD_INSTALL || advice < 0 ||
        (advice == MADV_FREE && holds_file(thread->task.space, call->args[0], call->args[1])))
        call_answer(call, -EINVAL);
    /* The kernel may drop freed pages at any time, so at once is as good. */
    else if (advice == MADV_FREE)
        call->args[2] = MADV_DONTNEED;
    else if (advice > ADVICE_COLLAPSE)
        recorder_stop(recorder, thread, "madvise with advice %d is not supported", advice);
}

/* A call that fails has still served the mappings before the bad one. Repeating it shows which. */
static uint64_t advised_size(struct thread *thread, struct span span)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error gone;
    uint64_t end = span.address;
    if (!maps_read(&arena, thread->task.host, &mappings, &gone))
        return 0;
    VEC_EACH (mapping, &mappings) {
        if (mapping->end <= span.address)
            continue;
        if (mapping->end >= span.address + span.size)
            break;
        struct agent_call advice = { SYS_madvise, { end, mapping->end - end, span.value } };
        int64_t result = task_call_one(&thread->task, advice);
        if (result != 0 && result != -ENOMEM)
            break;
        end = mapping->end;
    }
    return end - span.address;
}

void after_madvise(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    struct span span = { call->args[0], whole_pages(call->args[1]), (uint32_t)call->args[2] };
    if (call->is_answered || span.address % PAGE_BYTES ||
        span.size > ADDRESS_LIMIT - MIN(span.address, ADDRESS_LIMIT))
        return;
    bool wipes = span.value == MADV_WIPEONFORK || span.value == MADV_KEEPONFORK;
    bool drops = span.value == MADV_DONTNEED || span.value == ADVICE_DONTNEED_LOCKED ||
                 span.value == MADV_REMOVE;
    if ((wipes || drops) && call->result != 0 && call->result != -ENOMEM)
        span.size = advised_size(thread, span);
    if (span.value == ADVICE_DONTNEED_LOCKED)
        span.value = MADV_DONTNEED;
    if (span.size && drops)
        LOG_PUT(recorder->log, ITEM_ADVISE, span);
    else if (span.size && wipes)
        space_set_wiping(thread->task.space, span.address, span.size,
                         span.value == MADV_WIPEONFORK);
}

void before_mremap(struct recorder *recorder, struct thread *thread)
{
    before_range(recorder, thread);
    if (thread->call.args[3] & MREMAP_FIXED)
        check_range(recorder, thread, thread->call.args[4], thread->call.args[2]);
}

void after_mremap(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    struct remap remap = { call->args[0], whole_pages(call->args[1]), (uint64_t)call->result,
                           whole_pages(call->args[2]), !!(call->args[3] & MREMAP_DONTUNMAP) };
    if (call->result < 0)
        return;
    LOG_PUT(recorder->log, ITEM_REMAP, remap);
    space_remap(thread->task.space, &remap);
    const struct area *area = space_find(thread->task.space, remap.address);
    if (area && area->file)
        files_extend(recorder, thread, area);
}

void after_brk(struct recorder *recorder, struct thread *thread)
{
    uint64_t old_end = whole_pages(thread->heap_end);
    uint64_t end = whole_pages((uint64_t)thread->call.result);
    if (end > old_end)
        memory_log_map(
            recorder, thread,
            &(struct map){ old_end, end - old_end, .protection = PROT_READ | PROT_WRITE });
    else if (end < old_end)
        log_unmap(recorder, thread, end, old_end - end);
    VEC_EACH (other, &recorder->threads)
        if ((*other)->task.space == thread->task.space)
            (*other)->heap_end = (uint64_t)thread->call.result;
}

void before_shmat(struct recorder *recorder, struct thread *thread)
{
    struct shmid_ds segment;
    const struct call *call = &thread->call;
    if ((int)call->args[0] == cache_segment(recorder->cache))
        call_answer(&thread->call, -EACCES);
    else if (call->args[2] & SHM_REMAP && shmctl((int)call->args[0], IPC_STAT, &segment) == 0)
        check_range(recorder, thread, call->args[1], segment.shm_segsz);
}

void after_shmat(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    if (call->result < 0)
        return;
    struct map map = { .address = (uint64_t)call->result, .flags = MAPPED_SHARED };
    map.protection = (uint16_t)(PROT_READ | (call->args[2] & SHM_RDONLY ? 0 : PROT_WRITE) |
                                (call->args[2] & SHM_EXEC ? PROT_EXEC : 0));
    if (files_map_segment(recorder, thread, (int)call->args[0], &map))
        memory_log_map(recorder, thread, &map);
}

void after_shmdt(struct recorder *recorder, struct thread *thread)
{
    uint64_t address = thread->call.args[0];
    const struct area *area = space_find(thread->task.space, address);
    if (thread->call.result != 0 || !area)
        return;
    uint64_t end = address;
    for (uint32_t file = area->file; area && area->file == file && area->offset == end - address;) {
        end = area->end;
        area = space_find(thread->task.space, end);
    }
    log_unmap(recorder, thread, address, end - address);
}
