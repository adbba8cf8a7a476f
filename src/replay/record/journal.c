/* Puts events and their effects in the log. */
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "base/file.h"
#include "process/maps.h"
#include "process/vectors.h"
#include "replay/record/files.h"
#include "replay/record/recorder.h"

#define CLOCKS_INTERVAL_NS (100 * NS_PER_MS)

static void log_clocks(struct recorder *recorder)
{
    uint64_t now_ns = monotonic_ns();
    if (now_ns - recorder->clocks_ns < CLOCKS_INTERVAL_NS && recorder->clocks_ns)
        return;
    struct timespec real;
    clock_gettime(CLOCK_REALTIME, &real);
    struct clocks clocks = { __builtin_ia32_rdtsc(), now_ns,
                             (uint64_t)real.tv_sec * NS_PER_S + (uint64_t)real.tv_nsec };
    LOG_PUT(recorder->log, ITEM_CLOCK, clocks);
    recorder->clocks_ns = now_ns;
}

static bool is_simple(const struct call *call)
{
    if (!call->row)
        return true;
    return !is_restart(call->result) && !call->row->before &&
           (call->result >= 0 || !call->buffers.count);
}

/* So that a script can tell the time that a thread computed from the time that it waited. */
static void date_call(struct event *event, struct call *call)
{
    if (call->entry_cycles && event->kind == EVENT_ENTER)
        event->timestamp = call->entry_cycles;
    else if (call->entry_cycles && event->kind == EVENT_SYSCALL)
        event->flags |= duration_flags(event->timestamp - call->entry_cycles);
    call->entry_cycles = 0;
}

void journal_event(struct recorder *recorder, struct thread *thread, enum event_kind kind,
                   uint64_t code, uint64_t result)
{
    bool simple = kind == EVENT_INSTRUCTION || (kind == EVENT_SYSCALL && is_simple(&thread->call));
    struct event event = {
        .kind = (uint16_t)kind,
        .flags = simple ? EVENT_SIMPLE : 0,
        .thread = (uint32_t)thread->task.host,
        .code = code,
        .ticks = thread->task.ticks,
        .registers = thread->task.registers.general,
        .result = result,
        .timestamp = __builtin_ia32_rdtsc(),
    };
    date_call(&event, &thread->call);
    LOG_PUT(recorder->log, ITEM_EVENT, event);
    thread->has_moved = false;
    if (kind == EVENT_EXIT && (pid_t)event.thread == recorder->root)
        recorder->clocks_ns = 0;
    log_clocks(recorder);
}

static void log_checksums(struct recorder *recorder, const struct thread *thread)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error gone;
    if (!maps_read(&arena, thread->task.host, &mappings, &gone))
        return;
    VEC_EACH (mapping, &mappings) {
        struct span span = { mapping->start, mapping->end - mapping->start };
        if (!mapping->is_writable)
            continue;
        /* The kernel may have joined a neighbour to the end of the reserved range. */
        if (touches_reserved_range(span.address, span.size)) {
            if (mapping->end <= RESERVED_END)
                continue;
            span = (struct span){ RESERVED_END, mapping->end - RESERVED_END };
        }
        span.value = space_checksum(thread->task.space, thread->task.host, span.address, span.size);
        /* A thread that is being killed has no memory left to sum. */
        if (!peek(thread, AGENT_CODE, 1))
            return;
        LOG_PUT(recorder->log, ITEM_CHECKSUM, span);
    }
}

void journal_end_event(struct recorder *recorder, struct thread *thread)
{
    files_refresh(recorder, thread);
    if (recorder->options->has_checksums && !recorder->has_failed && thread->state != THREAD_GONE)
        log_checksums(recorder, thread);
}

void journal_pause(struct recorder *recorder, struct thread *thread)
{
    if (!thread->has_moved)
        return;
    journal_event(recorder, thread, EVENT_PAUSE, 0, 0);
    journal_end_event(recorder, thread);
}

void journal_drain(struct recorder *recorder, struct thread *thread)
{
    size_t size = thread->task.agent.orders.events_at;
    if (!size)
        return;
    thread->task.agent.orders.events_at = 0;
    if (size > AGENT_EVENTS_SIZE ||
        (task_read(&thread->task, AGENT_EVENTS, log_reserve(recorder->log, size), size) == size &&
         !log_commit(recorder->log, size)))
        recorder_stop(recorder, thread, "it wrote to the reserved range, 0x%x-0x%x", RESERVED_START,
                      RESERVED_END);
}

void journal_memory(struct recorder *recorder, const struct thread *thread, uint64_t address,
                    uint64_t size)
{
    static uint8_t bytes[CHUNK_LIMIT];
    while (size && !touches_reserved_range(address, 1)) {
        size_t wanted = MIN(size, CHUNK_LIMIT);
        if (touches_reserved_range(address, wanted))
            wanted = RESERVED_START - address;
        size_t count = task_read(&thread->task, address, bytes, wanted);
        if (count)
            log_put(recorder->log, ITEM_WRITE, &address, sizeof(address), bytes, count);
        if (count < wanted)
            return;
        address += count;
        size -= count;
    }
}

void journal_registers(struct recorder *recorder, const struct thread *thread, bool with_vectors)
{
    struct vectors vectors;
    LOG_PUT(recorder->log, ITEM_REGISTERS, thread->task.registers);
    if (with_vectors &&
        vectors_get(thread->task.host, cache_config(recorder->cache)->xcr0, &vectors))
        log_put(recorder->log, ITEM_VECTORS, NULL, 0, vectors.bytes, vectors.size);
}

void journal_select(struct recorder *recorder, const struct thread *thread)
{
    uint64_t tid = (uint64_t)thread->task.host;
    LOG_PUT(recorder->log, ITEM_SELECT, tid);
}

void journal_name(struct recorder *recorder, const struct thread *thread)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct file_contents name;
    struct error gone;
    const char *path = arena_printf(&arena, "/proc/%d/comm", thread->task.host);
    if (file_read(&arena, path, PAGE_BYTES, &name, &gone) && name.size)
        log_put(recorder->log, ITEM_NAME, NULL, 0, name.bytes, MIN(name.size - 1, 16));
}
