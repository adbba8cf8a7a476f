/* What depends on how the kernel holds a host's memory, which the recording does not say. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "process/maps.h"
#include "replay/play/internal.h"

#define HUGE_PAGE_BYTES (2 * MIB)

static struct agent_call remap_call(const struct remap *remap, uint64_t start, uint64_t end)
{
    uint64_t offset = start - remap->old_address, size = end - start;
    bool is_last = offset + size == remap->old_size;
    uint64_t flags = remap->address == remap->old_address ? 0 : MREMAP_MAYMOVE | MREMAP_FIXED;
    flags |= remap->keeps_old ? MREMAP_DONTUNMAP : 0;
    return (struct agent_call){ SYS_mremap,
                                { start, size, is_last ? remap->size - offset : size, flags,
                                  remap->address + offset } };
}

/*
 * mremap() takes a single mapping of the kernel's. What was one in the recorded run may be several
 * here: advice splits a mapping, and the parts that a checkpoint has forked never merge again.
 */
bool host_remap(struct replay_thread *thread, const struct remap *remap, struct error *err)
{
    uint64_t start = remap->old_address, end = start + remap->old_size;
    uint64_t kept_end = start + MIN(remap->old_size, remap->size);
    if (!host_flush(thread, err))
        return false;
    if (task_call_one(&thread->task, remap_call(remap, start, end)) >= 0)
        return true;

    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    if (!maps_read(&arena, thread->task.host, &mappings, err))
        return false;
    for (const struct mapping *part; (part = maps_find(&mappings, start)) && part->end < kept_end;
         start = part->end)
        if (!host_call(thread, remap_call(remap, start, part->end), err))
            return false;
    return host_call(thread, remap_call(remap, start, end), err);
}

/* Each pass of a search faults the same memory in again, and each checkpoint copies its tables. */
void host_expect_stores(struct replay_thread *thread, struct x86_access first, uint64_t count)
{
    const struct area *area = space_find(thread->task.space, first.address);
    if (!(first.kinds & X86_WRITES) || !area || area->file)
        return;
    uint64_t size = MIN(count, ADDRESS_LIMIT) * first.size;
    uint64_t start = first.address, end = start + MIN(size, area->end - start);
    if (thread->task.registers.general.flags & DIRECTION_FLAG) {
        end = start;
        start -= MIN(size, start - area->start);
    }
    /* Only pages that will be filled, so the replay needs no more memory than the program did. */
    start = round_up(start, HUGE_PAGE_BYTES);
    end -= end % HUGE_PAGE_BYTES;
    struct agent_call advice = { SYS_madvise, { start, end - start, MADV_HUGEPAGE } };
    if (start < end)
        task_call_one(&thread->task, advice); /* only for speed, so it may fail */
}
