/* Does to the program what the outside world did. The log may be hostile, so all is checked. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "replay/play/internal.h"

#define PROTECTIONS (PROT_READ | PROT_WRITE | PROT_EXEC)
#define OUTPUT_CHUNK 65536

static bool impossible(const struct item *item, struct error *err)
{
    return fail(err, NOWHERE, 0, "the recording is damaged: an item of type %u is impossible",
                item->type);
}

static bool is_programs(uint64_t address, uint64_t size)
{
    return address <= ADDRESS_LIMIT && size <= ADDRESS_LIMIT - address &&
           !touches_reserved_range(address, size);
}

static bool are_pages(uint64_t address, uint64_t size)
{
    return is_programs(address, size) && (address | size) % PAGE_BYTES == 0;
}

static void note_writable(struct store *store, const struct replay_thread *thread, uint64_t address,
                          uint64_t size)
{
    const struct space *space = thread->task.space;
    const struct area *area = space_find(space, address);
    for (; area && area < space->areas + space->area_count && area->start < address + size; area++)
        if (area->flags & MAPPED_SHARED && area->protection & PROT_WRITE)
            store_note_writable(store, area->file);
}

static bool map(struct store *store, struct replay_thread *thread, const struct item *item,
                struct error *err)
{
    const struct map *map = &item->map;
    if (!map->size || !are_pages(map->address, map->size) || map->protection & ~PROTECTIONS ||
        (map->file && !store_can_hold(map->file, map->offset, map->size)))
        return impossible(item, err);
    uint64_t flags = MAP_FIXED | MAP_NORESERVE | (map->file ? 0 : MAP_ANONYMOUS) |
                     (map->flags & MAPPED_SHARED ? MAP_SHARED : MAP_PRIVATE) |
                     (map->flags & MAPPED_GROWS_DOWN ? MAP_GROWSDOWN : 0);
    uint64_t offset = map->file ? store_offset(map->file, map->offset) : 0;
    space_map(thread->task.space, map);
    note_writable(store, thread, map->address, map->size);
    struct agent_call call = {
        SYS_mmap, { map->address, map->size, map->protection, flags, HOST_STORE_FD, offset }
    };
    return host_call(thread, call, err);
}

static bool change_span(struct store *store, struct replay_thread *thread, const struct item *item,
                        struct error *err)
{
    struct span span = item->span;
    struct agent_call call = { 0, { span.address, span.size, span.value } };
    if (!span.size || !are_pages(span.address, span.size))
        return impossible(item, err);
    if (item->type == ITEM_UNMAP) {
        call.number = SYS_munmap;
        space_unmap(thread->task.space, span.address, span.size);
    } else if (item->type == ITEM_PROTECT && span.value <= PROTECTIONS) {
        call.number = SYS_mprotect;
        space_protect(thread->task.space, span.address, span.size, (unsigned)span.value);
        note_writable(store, thread, span.address, span.size);
    } else if (item->type == ITEM_ADVISE &&
               (span.value == MADV_DONTNEED || span.value == MADV_REMOVE)) {
        call.number = SYS_madvise;
    } else {
        return impossible(item, err);
    }
    return host_call(thread, call, err);
}

static bool remap(struct replay_thread *thread, const struct item *item, struct error *err)
{
    const struct remap *remap = &item->remap;
    if (!remap->size || !are_pages(remap->old_address, remap->old_size) ||
        !are_pages(remap->address, remap->size))
        return impossible(item, err);
    /* The room to grow into may be room that we have given the stack. */
    struct agent_call make_room = {
        SYS_munmap, { remap->address + remap->old_size, remap->size - remap->old_size }
    };
    bool grows_in_place = remap->address == remap->old_address && remap->size > remap->old_size;
    if (grows_in_place && !host_call(thread, make_room, err))
        return false;
    space_remap(thread->task.space, remap);
    return host_remap(thread, remap, err);
}

static bool spawn(struct replayer *replayer, struct replay_thread *parent, const struct item *item,
                  struct error *err)
{
    if (replay_find_thread(replayer, item->spawn.thread))
        return impossible(item, err);
    struct replay_thread *child =
        replay_add_thread(replayer, item->spawn.thread, item->spawn.process);
    replay_save_vectors(replayer, parent);
    child->vectors = parent->vectors;
    child->image = parent->image;
    if (child->process != parent->process) {
        child->image.event = replayer->pending_number;
        child->image.is_by_exec = false;
    }
    memcpy(child->name, parent->name, sizeof(child->name));
    if (!item->spawn.shares_memory)
        return host_fork(&parent->task, child, err);
    host_share(parent, child);
    return true;
}

static bool exec(struct replayer *replayer, struct replay_thread *thread, const struct item *item,
                 struct error *err)
{
    struct replay_thread *leader = replay_find_thread(replayer, item->number);
    if (item->number > UINT32_MAX || (leader && leader != thread))
        return impossible(item, err);
    thread->id = (uint32_t)item->number;
    /* A debugger comes by here again and again, so each path is kept once. */
    size_t length = strnlen((const char *)item->data, item->size);
    const char *path = table_slot(&replayer->arena, &replayer->paths, item->data, length)->key;
    thread->image = (struct image){ replayer->pending_number, true, path };
    host_leave(thread);
    return host_fork(&replayer->blank, thread, err);
}

static bool print(struct replayer *replayer, uint64_t stream, const void *bytes, size_t size,
                  struct error *err)
{
    if (replayer->hooks.output && !replayer->hooks.output(replayer, (int)stream, bytes, size))
        return fail(err, NOWHERE, errno, "cannot write the output");
    return true;
}

static bool is_stream(uint64_t stream)
{
    return stream == STDOUT_FILENO || stream == STDERR_FILENO;
}

static bool print_memory(struct replayer *replayer, const struct replay_thread *thread,
                         const struct item *item, struct error *err)
{
    struct span span = item->span;
    if (!is_stream(span.value))
        return impossible(item, err);
    for (uint64_t done = 0; done < span.size && replayer->hooks.output;) {
        uint8_t bytes[OUTPUT_CHUNK];
        size_t size = task_read(&thread->task, span.address + done, bytes,
                                MIN(span.size - done, sizeof(bytes)));
        /* /dev/null takes bytes that do not exist. */
        if (!size)
            break;
        if (!print(replayer, span.value, bytes, size, err))
            return false;
        done += size;
    }
    return true;
}

static bool compare_checksum(const struct replayer *replayer, const struct replay_thread *thread,
                             const struct item *item, struct error *err)
{
    struct span span = item->span;
    if (!are_pages(span.address, span.size))
        return impossible(item, err);
    if (space_checksum(thread->task.space, thread->task.host, span.address, span.size) !=
        span.value)
        return diverge(replayer, err, "memory differs in 0x%" PRIx64 "-0x%" PRIx64, span.address,
                       span.address + span.size);
    return true;
}

static void set_vectors(struct replay_thread *thread, const struct item *item)
{
    thread->vectors.size = item->size;
    memcpy(thread->vectors.bytes, item->data, item->size);
    if (thread->host->loaded == thread)
        thread->host->loaded = NULL;
}

static bool change_file(struct store *store, const struct item *item, struct error *err)
{
    bool is_new = item->type == ITEM_FILE;
    if (!store_can_hold(item->place.file, is_new ? 0 : item->place.offset, item->size))
        return impossible(item, err);
    if (item->type == ITEM_FILE_DATA)
        return store_write(store, item->place, item->data, item->size, err);
    if (item->type == ITEM_FILE_CUT)
        return store_cut(store, item->place, err);
    store_add(store, item->place, item->data, item->size);
    return true;
}

/* A part that cannot be written was logged only because a call that failed might have written it.
 */
static bool write_memory(const struct replay_thread *thread, const struct item *item,
                         struct error *err)
{
    if (!is_programs(item->number, item->size))
        return impossible(item, err);
    task_write(&thread->task, item->number, item->data, item->size);
    return true;
}

bool apply_effect(struct replayer *replayer, struct replay_thread **selected,
                  const struct item *item, struct error *err)
{
    struct replay_thread *thread = *selected;
    if (!thread->host && item->type != ITEM_CLOCK && item->type != ITEM_EXEC)
        return impossible(item, err);
    switch (item->type) {
    case ITEM_WRITE:
        return host_flush(thread, err) && write_memory(thread, item, err);
    case ITEM_REGISTERS:
        thread->task.registers = item->registers;
        thread->is_at_exit = false;
        if (!thread->image.stack)
            thread->image.stack = item->registers.general.r[RSP];
        return true;
    case ITEM_VECTORS:
        set_vectors(thread, item);
        return true;
    case ITEM_MAP:
        return map(replayer->store, thread, item, err);
    case ITEM_UNMAP:
    case ITEM_PROTECT:
    case ITEM_ADVISE:
        return change_span(replayer->store, thread, item, err);
    case ITEM_REMAP:
        return remap(thread, item, err);
    case ITEM_SPAWN:
        return host_flush(thread, err) && spawn(replayer, thread, item, err);
    case ITEM_SELECT:
        *selected = replay_find_thread(replayer, item->number);
        return host_flush(thread, err) && (*selected || impossible(item, err));
    case ITEM_EXEC:
        return exec(replayer, thread, item, err);
    case ITEM_OUTPUT:
        return host_flush(thread, err) && print_memory(replayer, thread, item, err);
    case ITEM_OUTPUT_DATA:
        return is_stream(item->number) ? print(replayer, item->number, item->data, item->size, err)
                                       : impossible(item, err);
    case ITEM_FILE:
    case ITEM_FILE_DATA:
    case ITEM_FILE_CUT:
        return change_file(replayer->store, item, err);
    case ITEM_CHECKSUM:
        return host_flush(thread, err) && compare_checksum(replayer, thread, item, err);
    case ITEM_CLOCK:
        replayer->clocks = item->clocks;
        return true;
    case ITEM_NAME:
        memcpy(thread->name, item->data, item->size);
        thread->name[item->size] = '\0';
        return true;
    case ITEM_SIGINFO:
        return true;
    case ITEM_SETTINGS:
    case ITEM_CPUID:
    case ITEM_END:
    case ITEM_EVENT:
    case ITEM_TYPE_LIMIT:
        break;
    }
    return impossible(item, err);
}
