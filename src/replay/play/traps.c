/* Makes a host stop near watched memory: by debug registers, page protections and the agent. */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "replay/play/internal.h"

/* With one watchpoint for reads at most, a load that has lost its address is no riddle. */
static void assign_registers(struct watchpoint *watch, struct debug_registers *all)
{
    struct debug_registers plan = *all;
    bool sees_reads = watch->kinds & WATCH_READS;
    for (size_t i = 0; sees_reads && i < plan.count; i++)
        if (plan.items[i].sees_reads)
            return;
    for (uint64_t at = watch->here, end = at + watch->size; at < end;) {
        uint8_t size = sizeof(uint64_t);
        while (at % size || size > end - at)
            size /= 2;
        if (plan.count == DEBUG_REGISTER_COUNT)
            return;
        plan.items[plan.count++] = (struct debug_register){ at, size, sees_reads };
        at += size;
    }
    watch->registers = (1U << plan.count) - (1U << all->count);
    *all = plan;
}

static void arm_registers(struct replayer *replayer, struct host *host)
{
    struct debug_registers wanted = { 0 };
    VEC_EACH (watch, &replayer->watchpoints) {
        (*watch)->registers = 0;
        if ((*watch)->is_here && !replayer->lacks_debug_registers)
            assign_registers(*watch, &wanted);
    }
    if (!debug_registers_set(host->pid, &host->armed, &wanted) && wanted.count) {
        replayer->lacks_debug_registers = true;
        arm_registers(replayer, host);
    }
}

static bool protect(struct replay_thread *thread, struct watched_range range, bool is_guard,
                    struct error *err)
{
    const struct space *space = thread->task.space;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        uint64_t start = MAX(range.start, area->start), end = MIN(range.end, area->end);
        uint64_t protection = area->protection;
        if (start >= end || !protection)
            continue;
        /* Code that may change reads itself before it runs, which is no read of the program's. */
        bool checks_itself = protection & PROT_EXEC && !(area->flags & MAPPED_STABLE);
        if (is_guard)
            protection = range.sees_reads && !checks_itself ? PROT_NONE : PROT_READ;
        struct agent_call call = { SYS_mprotect, { start, end - start, protection } };
        if (!host_call(thread, call, err))
            return false;
    }
    return true;
}

bool traps_lift_guards(struct replay_thread *thread, struct error *err)
{
    struct watched_ranges *guards = &thread->host->guards;
    for (; guards->count; guards->count--)
        if (!protect(thread, guards->items[guards->count - 1], false, err))
            return false;
    return host_flush(thread, err);
}

static bool lay_guards(struct replay_thread *thread, const struct watched_ranges *wanted,
                       struct error *err)
{
    struct watched_ranges *guards = &thread->host->guards;
    if (guards->count == wanted->count &&
        !memcmp(guards->items, wanted->items, wanted->count * sizeof(wanted->items[0])))
        return true;
    if (!traps_lift_guards(thread, err))
        return false;
    *guards = *wanted;
    /* The stricter go last, since two may share a page. */
    for (uint64_t sees_reads = 0; sees_reads < 2; sees_reads++)
        for (size_t i = 0; i < guards->count; i++)
            if (guards->items[i].sees_reads == sees_reads &&
                !protect(thread, guards->items[i], true, err))
                return false;
    return host_flush(thread, err);
}

/* The last range grows to cover all that have no place of their own. */
static void add_range(struct watched_ranges *ranges, struct watched_range range)
{
    if (ranges->count == COUNT_OF(ranges->items)) {
        struct watched_range last = ranges->items[--ranges->count];
        range = (struct watched_range){ MIN(range.start, last.start), MAX(range.end, last.end),
                                        range.sees_reads | last.sees_reads };
    }
    ranges->items[ranges->count++] = range;
}

bool traps_arm(struct replayer *replayer, struct error *err)
{
    struct replay_thread *thread = replayer->current;
    struct watched_ranges *near = &cache_config(replayer->cache)->watched, guards = { 0 };
    arm_registers(replayer, thread->host);
    near->count = 0;
    VEC_EACH (each, &replayer->watchpoints) {
        const struct watchpoint *watch = *each;
        struct watched_range range = { watch->here, watch->here + watch->size,
                                       !!(watch->kinds & WATCH_READS) };
        if (watch->is_here && watch->registers) {
            add_range(near, range);
        } else if (watch->is_here) {
            range.start -= range.start % PAGE_BYTES;
            range.end = round_up(range.end, PAGE_BYTES);
            add_range(&guards, range);
        }
    }
    for (size_t i = 0; i < guards.count; i++)
        add_range(near, guards.items[i]);
    return lay_guards(thread, &guards, err);
}

bool traps_disarm(struct replay_thread *thread, struct error *err)
{
    debug_registers_set(thread->host->pid, &thread->host->armed, &(struct debug_registers){ 0 });
    return traps_lift_guards(thread, err);
}

bool traps_guard(const struct host *host, uint64_t address)
{
    for (size_t i = 0; i < host->guards.count; i++)
        if (address >= host->guards.items[i].start && address < host->guards.items[i].end)
            return true;
    return false;
}
