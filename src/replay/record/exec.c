/* A program that the kernel has just loaded, logged as mappings, bytes and registers. */
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "process/maps.h"
#include "replay/record/files.h"
#include "replay/record/recorder.h"

#define STACK_ROOM (65536 * MIB)
#define STAT_START_BRK 47
#define MOST_AUXILIARY_ENTRIES 64

static uint16_t protection_of(const struct mapping *mapping)
{
    return (uint16_t)((mapping->is_readable ? PROT_READ : 0) |
                      (mapping->is_writable ? PROT_WRITE : 0) |
                      (mapping->is_executable ? PROT_EXEC : 0));
}

/* The vDSO reads the clock without a system call, so the program is not told that there is one. */
void exec_hide_vdso(struct thread *thread, uint64_t vector, uint64_t size)
{
    Elf64_auxv_t entries[MOST_AUXILIARY_ENTRIES];
    size_t count =
        task_read(&thread->task, vector, entries, MIN(size, sizeof(entries))) / sizeof(entries[0]);
    for (size_t i = 0; i < count && entries[i].a_type != AT_NULL; i++)
        if (entries[i].a_type == AT_SYSINFO_EHDR)
            task_write(&thread->task, vector + i * sizeof(entries[0]), &(Elf64_auxv_t){ AT_IGNORE },
                       sizeof(entries[0]));
}

static uint64_t find_auxiliary_vector(const struct thread *thread, uint64_t stack_end)
{
    uint64_t start = thread->task.registers.general.r[RSP];
    size_t count = (stack_end - start) / sizeof(uint64_t);
    AUTO_FREE uint64_t *words = must_calloc(count + 1, sizeof(uint64_t));
    task_read(&thread->task, start, words, count * sizeof(uint64_t));
    size_t i = words[0] + 2; /* past the arguments */
    while (i < count && words[i])
        i++;
    return start + (i + 1) * sizeof(uint64_t);
}

/* A replay maps all that the stack could grow into. */
static void log_stack(struct recorder *recorder, struct thread *thread, const struct mapping *stack,
                      uint64_t previous_end)
{
    uint64_t start = MAX(previous_end, MIN(stack->start, stack->end - STACK_ROOM));
    uint64_t top = thread->task.registers.general.r[RSP];
    exec_hide_vdso(thread, find_auxiliary_vector(thread, stack->end), stack->end - top);
    memory_log_map(recorder, thread,
                   &(struct map){ start, stack->end - start, .protection = protection_of(stack) });
    journal_memory(recorder, thread, top, stack->end - top);
}

static void log_segment(struct recorder *recorder, struct thread *thread,
                        const struct mapping *mapping, struct map *map)
{
    struct error err;
    AUTO_CLOSE int fd = maps_open_file(thread->task.host, mapping, &err);
    if (fd < 0) {
        recorder_stop(recorder, thread, "%s: %s", err.text, strerror(err.cause));
        return;
    }
    files_map_loaded(recorder, thread, fd, mapping->path, map);
    memory_log_map(recorder, thread, map);
    /* The kernel has cleared what follows the data in its last page. */
    if (mapping->is_writable)
        journal_memory(recorder, thread, mapping->end - PAGE_BYTES, PAGE_BYTES);
}

static void log_command(struct recorder *recorder, struct arena *arena, pid_t tid)
{
    char *text = arena_alloc(arena, PATH_MAX + CHUNK_LIMIT);
    ssize_t length = readlink(arena_printf(arena, "/proc/%d/exe", tid), text, PATH_MAX - 1);
    size_t size = (size_t)MAX(length, 0) + 1;
    struct file_contents words;
    struct error gone;
    if (file_read(arena, arena_printf(arena, "/proc/%d/cmdline", tid), 64 * MIB, &words, &gone)) {
        memcpy(text + size, words.bytes, MIN(words.size, CHUNK_LIMIT));
        size += words.size;
    }
    log_put(recorder->log, ITEM_EXEC, &(uint64_t){ (uint64_t)tid }, sizeof(uint64_t), text,
            MIN(size, CHUNK_LIMIT));
}

static void log_mappings(struct recorder *recorder, struct thread *thread,
                         const struct mappings *mappings)
{
    struct agent_batch batch = { 0 };
    uint64_t previous_end = 0;
    VEC_EACH (mapping, mappings) {
        struct map map = { mapping->start, mapping->end - mapping->start, mapping->offset,
                           .protection = protection_of(mapping) };
        if (mapping->start >= ADDRESS_LIMIT || touches_reserved_range(map.address, map.size))
            continue;
        if (mapping->file.inode) {
            log_segment(recorder, thread, mapping, &map);
        } else if (!strcmp(mapping->path, "[stack]")) {
            log_stack(recorder, thread, mapping, previous_end);
        } else if (!strncmp(mapping->path, "[v", 2)) {
            /* Zeros in place of the vDSO and its data, for a program that finds them anyway. */
            map.protection = PROT_READ;
            batch_add(&batch, (struct agent_call){ SYS_mmap,
                                                   { map.address, map.size, map.protection,
                                                     MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS } });
            memory_log_map(recorder, thread, &map);
        } else {
            memory_log_map(recorder, thread, &map);
        }
        previous_end = mapping->end;
    }
    task_call(&thread->task, &batch);
}

void exec_log_image(struct recorder *recorder, struct thread *thread, pid_t tid)
{
    AUTO_ARENA struct arena arena = { 0 };
    struct mappings mappings;
    struct error err;
    thread->task.host = tid;
    thread->cleared_tid_address = 0;
    thread->is_undumpable = false;
    thread->heap_end = tracee_stat_field(tid, STAT_START_BRK);
    log_command(recorder, &arena, tid);
    journal_name(recorder, thread);
    if (!maps_read(&arena, tid, &mappings, &err) ||
        !task_boot(&thread->task, recorder->cache, &err)) {
        /* A process that is killed just now is no failure of ours. */
        if (err.cause != ESRCH)
            recorder_stop(recorder, thread, "%s%s%s", err.text, err.cause ? ": " : "",
                          err.cause ? strerror(err.cause) : "");
        return;
    }
    thread->task.space->originals = files_originals(recorder->files);
    log_mappings(recorder, thread, &mappings);
    journal_registers(recorder, thread, true);
    files_collect(recorder);
    journal_end_event(recorder, thread);
}
