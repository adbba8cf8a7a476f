#include "replay/script/census.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "kernel/machine.h"
#include "replay/log/reader.h"

/* The address space in parts of CENSUS_FREE_SIZE. Linux itself uses none of these. */
#define FIRST_QUIET_PART 48
#define LAST_QUIET_PART 84

struct known_file {
    struct census_file file; /* its descriptor is -1 until it shows itself to be ELF */
    uint64_t size;
    bool is_mapped;
};

struct taker {
    struct census *census;
    struct census_process *process; /* of the latest event */
    const char *program;            /* the path that this event executes, or NULL */
    struct map data;                /* the file's data that has just been mapped, if any */
    bool is_used[LAST_QUIET_PART + 1];
};

static struct known_file *known_file(const struct census *census, uint64_t id)
{
    return table_get(&census->files, &id, sizeof(id));
}

const struct census_file *census_file(const struct census *census, uint32_t id)
{
    const struct known_file *known = known_file(census, id);
    return known && known->file.fd >= 0 ? &known->file : NULL;
}

bool census_has_raised(const struct census *census, const struct census_file *file, uint64_t offset)
{
    return table_get(&census->raised, (uint64_t[]){ file->id, offset }, 2 * sizeof(uint64_t));
}

static void add_file(struct census *census, const struct item *item)
{
    struct table_entry *entry =
        table_slot(&census->arena, &census->files, &item->place.file, sizeof(item->place.file));
    if (entry->value)
        return;
    struct known_file *known = entry->value = NEW(&census->arena, struct known_file);
    const char *path = arena_strndup(&census->arena, (const char *)item->data, item->size);
    *known = (struct known_file){ { (uint32_t)item->place.file, path, -1 },
                                  MIN(item->place.offset, FILE_SIZE_LIMIT) };
}

static bool fill_file(const struct census *census, const struct item *item, struct error *err)
{
    struct known_file *known = known_file(census, item->place.file);
    if (!known || known->is_mapped || item->place.offset >= known->size)
        return true;
    struct census_file *file = &known->file;
    if (file->fd < 0) {
        if (item->place.offset || item->size < SELFMAG || memcmp(item->data, ELFMAG, SELFMAG) != 0)
            return true;
        file->fd = memfd_create("unstir-file", MFD_CLOEXEC);
    }
    if (file->fd < 0 || ftruncate(file->fd, (off_t)known->size) != 0 ||
        pwrite(file->fd, item->data, item->size, (off_t)item->place.offset) != (ssize_t)item->size)
        return fail(err, NOWHERE, errno, "cannot copy %s out of the recording", file->path);
    return true;
}

static void add_code(struct census *census, census_codes *codes, struct census_code code)
{
    VEC_EACH (known, codes)
        if (known->file == code.file)
            return;
    VEC_PUSH(&census->arena, codes, code);
}

static void take_map(struct taker *taker, const struct map *map)
{
    struct known_file *known = known_file(taker->census, map->file);
    if (!known)
        return;
    known->is_mapped = true;
    if (known->file.fd < 0)
        return;
    if (map->protection & PROT_WRITE)
        taker->data = *map;
    if (!(map->protection & PROT_EXEC))
        return;
    bool is_program =
        taker->program && !strncmp(taker->program, known->file.path, strlen(known->file.path));
    struct census_code code = { &known->file, map->address, map->offset, is_program,
                                taker->program && !is_program };
    add_code(taker->census, &taker->process->now, code);
    add_code(taker->census, &taker->process->codes, code);
}

/* The recorder raises a semaphore by a write of its own, just after the mapping. */
static void take_write(const struct taker *taker, const struct item *item)
{
    struct census *census = taker->census;
    uint64_t within = item->number - taker->data.address;
    uint64_t key[] = { taker->data.file, taker->data.offset + within };
    if (item->size == sizeof(uint16_t) && within < taker->data.size)
        table_slot(&census->arena, &census->raised, key, sizeof(key))->value = census;
}

static struct census_process *add_thread(struct census *census, uint32_t thread, pid_t pid)
{
    struct table_entry *entry = table_slot(&census->arena, &census->by_pid, &pid, sizeof(pid));
    struct census_process *process = entry->value;
    if (!process) {
        process = entry->value = NEW(&census->arena, struct census_process);
        process->pid = pid;
        VEC_PUSH(&census->arena, &census->processes, process);
    }
    table_slot(&census->arena, &census->by_thread, &thread, sizeof(thread))->value = process;
    return process;
}

static void take_spawn(const struct taker *taker, const struct spawn *spawn)
{
    struct census *census = taker->census;
    struct census_process *child = add_thread(census, spawn->thread, (pid_t)spawn->process);
    if (child == taker->process)
        return;
    child->now.count = 0;
    VEC_EACH (code, &taker->process->now) {
        add_code(census, &child->now, *code);
        add_code(census, &child->codes, *code);
    }
}

static void take_event(struct taker *taker, const struct event *event)
{
    struct census *census = taker->census;
    if (event->kind == EVENT_START) {
        add_thread(census, event->thread, (pid_t)event->thread);
        census->command_parent = (pid_t)event->result;
    }
    taker->process = table_get(&census->by_thread, &event->thread, sizeof(event->thread));
    taker->program = NULL;
    taker->data.size = 0;
}

static void take_clocks(struct census *census, struct clocks clocks)
{
    size_t count = census->readings.count;
    struct clock_reading last =
        count ? census->readings.items[count - 1] : (struct clock_reading){ 0 };
    if (!count || (clocks.timestamp > last.cycles && clocks.monotonic_ns >= last.monotonic_ns))
        VEC_PUSH(&census->arena, &census->readings,
                 (struct clock_reading){ clocks.timestamp, clocks.monotonic_ns, clocks.real_ns });
}

static void note_use(struct taker *taker, uint64_t address, uint64_t size)
{
    for (uint64_t part = address / CENSUS_FREE_SIZE;
         part <= MIN((address + size) / CENSUS_FREE_SIZE, LAST_QUIET_PART); part++)
        taker->is_used[part] = true;
}

/* What makes no sense is passed over; the replay will say what is wrong with it. */
static bool take_item(struct taker *taker, const struct item *item, struct error *err)
{
    struct census *census = taker->census;
    if (item->type == ITEM_MAP)
        note_use(taker, item->map.address, item->map.size);
    else if (item->type == ITEM_REMAP)
        note_use(taker, item->remap.address, item->remap.size);
    else if (item->type >= ITEM_UNMAP && item->type <= ITEM_ADVISE)
        note_use(taker, item->span.address, item->span.size);

    if (item->type == ITEM_EVENT)
        take_event(taker, &item->event);
    else if (item->type == ITEM_CLOCK)
        take_clocks(census, item->clocks);
    else if (item->type == ITEM_FILE)
        add_file(census, item);
    else if (item->type == ITEM_FILE_DATA)
        return fill_file(census, item, err);
    else if (item->type == ITEM_WRITE)
        take_write(taker, item);
    else if (item->type == ITEM_MAP && taker->process)
        take_map(taker, &item->map);
    else if (item->type == ITEM_SPAWN && taker->process)
        take_spawn(taker, &item->spawn);
    else if (item->type == ITEM_EXEC && taker->process) {
        taker->program = arena_strndup(&census->arena, (const char *)item->data, item->size);
        taker->process->now.count = 0;
    }
    return true;
}

static bool read_log(struct census *census, struct log_reader *log, struct error *err)
{
    struct taker taker = { census };
    struct item item;
    enum log_result result;
    while ((result = log_next(log, &item, err)) == LOG_ITEM)
        if (!take_item(&taker, &item, err))
            return false;
    if (result == LOG_DAMAGED)
        return false;
    if (!census->processes.count || !census->readings.count)
        return fail(err, NOWHERE, 0, "the recording ends before its command begins");
    const bool *unused =
        memchr(taker.is_used + FIRST_QUIET_PART, false, LAST_QUIET_PART + 1 - FIRST_QUIET_PART);
    if (!unused)
        return fail(err, NOWHERE, 0, "the recorded run leaves no addresses free for a script");
    census->free_address = (uint64_t)(unused - taker.is_used) * CENSUS_FREE_SIZE;
    return true;
}

struct census *census_take(int fd, struct error *err)
{
    raise_descriptor_limit();
    struct log_reader *log = log_reader_open(fcntl(fd, F_DUPFD_CLOEXEC, 0), LOG_CHECK_HEADERS, err);
    if (!log)
        return NULL;
    struct census *census = must_calloc(1, sizeof(*census));
    bool is_taken = read_log(census, log, err);
    log_reader_close(log);
    if (is_taken)
        return census;
    census_free(census);
    return NULL;
}

void census_free(struct census *census)
{
    if (!census)
        return;
    for (size_t i = 0; i < census->files.capacity; i++) {
        struct known_file *known = census->files.entries[i].value;
        if (known)
            close_fd(&known->file.fd);
    }
    arena_free(&census->arena);
    free(census);
}
