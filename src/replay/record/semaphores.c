/* --usdt: turns is-enabled tests on as their file is loaded, so that the sites behind them run. */
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/mman.h>

#include "replay/record/files_internal.h"
#include "symbols/usdt.h"

static bool name_matches(struct arena *arena, const char *pattern, const char *name)
{
    return !fnmatch(pattern, name, 0) || !fnmatch(pattern, usdt_shown_name(arena, name), 0);
}

static bool is_wanted(const struct record_options *options, const struct usdt_site *site)
{
    AUTO_ARENA struct arena arena = { 0 };
    bool wanted = false;
    VEC_EACH (choice, &options->usdt) {
        size_t length = strcspn(choice->pattern, ":");
        const char *name = choice->pattern[length] ? choice->pattern + length + 1 : "*";
        if (name_matches(&arena, arena_strndup(&arena, choice->pattern, length), site->provider) &&
            name_matches(&arena, name, site->name))
            wanted = choice->has_matched = true;
    }
    return wanted;
}

/* Otherwise the program has mapped the file only to read it, and must see it as it is. */
static bool is_loaded_at(const struct space *space, const struct elf_file *elf, uint32_t file,
                         uint64_t bias)
{
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        uint64_t found;
        if (area->file == file && area->protection & PROT_EXEC &&
            elf_file_bias(elf, area->start, area->offset, &found) && found == bias)
            return true;
    }
    return false;
}

static void raise_one(struct recorder *recorder, struct thread *thread, const struct elf_file *elf,
                      const struct map *map, uint64_t semaphore)
{
    uint64_t offset;
    if (!elf_file_offset_of(elf, semaphore, &offset) || offset - map->offset >= map->size)
        return;
    uint64_t address = map->address + offset - map->offset;
    if (!is_loaded_at(thread->task.space, elf, map->file, address - semaphore))
        return;
    task_write(&thread->task, address, &(uint16_t){ 1 }, sizeof(uint16_t));
    journal_memory(recorder, thread, address, sizeof(uint16_t));
}

void semaphores_raise(struct recorder *recorder, struct thread *thread, const struct map *map)
{
    if (!recorder->options->usdt.count || !(map->protection & PROT_WRITE))
        return;
    const struct file *file = files_find_id(recorder->files, map->file);
    if (!file || file->kind != FILE_PROGRAM)
        return;
    AUTO_ARENA struct arena arena = { 0 };
    struct error ignored;
    struct elf_file *elf = elf_file_open(fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path, -1,
                                         recorder->options->warner, &ignored);
    struct usdt_sites sites = elf ? usdt_read_sites(elf, &arena) : (struct usdt_sites){ 0 };
    VEC_EACH (site, &sites)
        if (is_wanted(recorder->options, site) && site->semaphore)
            raise_one(recorder, thread, elf, map, site->semaphore);
    elf_file_close(elf);
}
