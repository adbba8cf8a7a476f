/* Files coming into the recording, and leaving it. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "replay/record/files_internal.h"

/* Files that are kept after their last mapping, for the next process that wants them. */
#define IDLE_LIMIT 128
#define RECENT_SECONDS 2

struct files *files_new(void)
{
    return must_calloc(1, sizeof(struct files));
}

void files_free(struct files *files)
{
    VEC_EACH (file, &files->all)
        mirror_free(*file);
    arena_free(&files->arena);
    free(files);
}

struct file *files_find_id(const struct files *files, uint32_t id)
{
    size_t low = 0, high = files->all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (files->all.items[middle]->id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < files->all.count && files->all.items[low]->id == id ? files->all.items[low] : NULL;
}

static size_t read_original(void *context, uint32_t id, uint64_t offset, void *bytes, size_t size)
{
    const struct file *file = files_find_id(context, id);
    ssize_t count = file ? pread(file->fd, bytes, size, (off_t)offset) : 0;
    return (size_t)MAX(count, 0);
}

struct originals files_originals(struct files *files)
{
    return (struct originals){ read_original, files };
}

static struct file *find_inode(const struct files *files, const struct stat *status, unsigned kinds)
{
    VEC_EACH (each, &files->all) {
        struct file *file = *each;
        if (kinds >> file->kind & 1 && file->status.st_ino == status->st_ino &&
            file->status.st_dev == status->st_dev &&
            (file->is_mapped || (!file->is_recent && !mirror_looks_changed(file, status) &&
                                 file->status.st_ctime == status->st_ctime)))
            return file;
    }
    return NULL;
}

static struct file *add_file(struct recorder *recorder, enum file_kind kind, int fd,
                             const struct stat *status, const char *path)
{
    struct files *files = recorder->files;
    struct file *file = must_calloc(1, sizeof(*file));
    *file = (struct file){ kind, ++files->last_id, fd, -1, strdup(path), *status };
    file->is_recent = kind != FILE_SEGMENT && time(NULL) - status->st_ctime < RECENT_SECONDS;
    file->must_not_change = kind == FILE_PROGRAM;
    VEC_PUSH(&files->arena, &files->all, file);
    struct file_place size = { file->id, (uint64_t)status->st_size };
    log_put(recorder->log, ITEM_FILE, &size, sizeof(size), path, strlen(path));
    if (kind == FILE_COPIED) {
        const char *name = strrchr(path, '/');
        char label[200];
        (void)snprintf(label, sizeof(label), "%s", name ? name + 1 : path);
        file->copy_fd = memfd_create(label, MFD_CLOEXEC);
        if (ftruncate(file->copy_fd, status->st_size) != 0)
            close_fd(&file->copy_fd);
    }
    return file;
}

static bool cover(struct recorder *recorder, struct thread *thread, struct file *file,
                  uint64_t offset, uint64_t size)
{
    /* A debugger wants the symbols too, which are not mapped. */
    if (file->kind == FILE_PROGRAM) {
        size = MAX(offset + size, (uint64_t)file->status.st_size);
        offset = 0;
    }
    if (file->id >= FILE_ID_LIMIT || offset + size > FILE_SIZE_LIMIT)
        recorder_stop(recorder, thread, "its mapping of %s is beyond what a recording can hold",
                      file->path);
    else if (!mirror_cover(file, recorder->log, offset, offset + size))
        recorder_stop(recorder, thread, "cannot copy %s: %s", file->path, strerror(errno));
    file->is_mapped = true;
    files_publish(recorder, file);
    return !recorder->has_failed;
}

static void allow_writes(struct recorder *recorder, struct thread *thread, struct file *file)
{
    if (file->agreed || file->kind != FILE_COPIED)
        return;
    pid_t outsider = files_find_outsider(recorder, file);
    files_check(recorder, thread, file);
    if (outsider)
        recorder_stop(recorder, thread,
                      "its writable mapping of %s is shared with pid %d, outside the recording",
                      file->path, outsider);
    else if (file->must_not_change || !mirror_allow_writes(file))
        recorder_stop(recorder, thread, "cannot serve its writable mapping of %s from a copy",
                      file->path);
    recorder->files->written_count += file->agreed != NULL;
    files_publish(recorder, file);
}

static bool is_program(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) && !memcmp(magic, ELFMAG, SELFMAG);
}

static struct file *open_mapped(struct recorder *recorder, struct thread *thread, const char *link,
                                const struct stat *status, bool is_shared)
{
    char path[PATH_MAX] = "";
    unsigned kinds = 1U << FILE_COPIED | (is_shared ? 0 : 1U << FILE_PROGRAM);
    struct file *file = find_inode(recorder->files, status, kinds);
    if (file)
        return file;
    if (readlink(link, path, sizeof(path) - 1) < 0 || !S_ISREG(status->st_mode)) {
        recorder_stop(recorder, thread, "mapping %s, which is no regular file, is not supported",
                      path);
        return NULL;
    }
    int fd = open(link, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        recorder_stop(recorder, thread, "cannot read %s, which it maps: %s", path, strerror(errno));
        return NULL;
    }
    return add_file(recorder, !is_shared && is_program(fd) ? FILE_PROGRAM : FILE_COPIED, fd, status,
                    path);
}

void files_map_zeros(struct recorder *recorder, struct thread *thread, struct map *map)
{
    map->offset = 0;
    if (!(map->flags & MAPPED_SHARED))
        return;
    struct stat status = { .st_size = (off_t)map->size };
    struct file *file = add_file(recorder, FILE_ANONYMOUS, -1, &status, "shared memory");
    file->is_mapped = file->is_recent = true;
    map->file = file->id;
    if (file->id >= FILE_ID_LIMIT || map->size > FILE_SIZE_LIMIT)
        recorder_stop(recorder, thread, "its shared memory is beyond what a recording can hold");
}

void files_map(struct recorder *recorder, struct thread *thread, int fd, struct map *map)
{
    char link[FD_PATH_SIZE];
    struct stat status, access;
    if (stat(fd_path(thread, fd, link), &status) != 0 ||
        (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 5))) {
        files_map_zeros(recorder, thread, map);
        return;
    }
    bool is_shared = map->flags & MAPPED_SHARED;
    struct file *file = open_mapped(recorder, thread, link, &status, is_shared);
    if (file && file->is_mapped && mirror_looks_changed(file, &status))
        files_check(recorder, thread, file);
    if (!file || !cover(recorder, thread, file, map->offset, map->size))
        return;
    map->file = file->id;
    file->is_shared |= is_shared;
    if (file->kind == FILE_PROGRAM) {
        map->flags |= MAPPED_STABLE;
        return;
    }
    /* The link's own mode shows how the descriptor was opened. */
    bool may_write = is_shared && lstat(link, &access) == 0 && access.st_mode & S_IWUSR;
    if (!substitute_copy(thread, file, map, may_write))
        file->must_not_change = true;
    if (is_shared && map->protection & PROT_WRITE)
        allow_writes(recorder, thread, file);
    if (file->must_not_change && file->agreed)
        recorder_stop(recorder, thread, "cannot serve its mapping of %s from a copy", file->path);
}

void files_map_loaded(struct recorder *recorder, struct thread *thread, int fd, const char *path,
                      struct map *map)
{
    struct stat status = { 0 };
    fstat(fd, &status);
    struct file *file = find_inode(recorder->files, &status, 1U << FILE_PROGRAM);
    if (!file)
        file = add_file(recorder, FILE_PROGRAM, fcntl(fd, F_DUPFD_CLOEXEC, 0), &status, path);
    file->is_locked = true;
    cover(recorder, thread, file, map->offset, map->size);
    map->file = file->id;
    map->flags |= MAPPED_STABLE;
}

bool files_map_segment(struct recorder *recorder, struct thread *thread, int segment,
                       struct map *map)
{
    struct shmid_ds description;
    if (shmctl(segment, IPC_STAT, &description) != 0) {
        recorder_stop(recorder, thread, "cannot look at shared memory segment %d", segment);
        return false;
    }
    struct stat status = { .st_ino = (ino_t)segment, .st_size = (off_t)description.shm_segsz };
    struct file *file = find_inode(recorder->files, &status, 1U << FILE_SEGMENT);
    map->size = round_up(description.shm_segsz, PAGE_BYTES);
    if (!file && description.shm_nattch > 1) {
        recorder_stop(recorder, thread,
                      "shared memory segment %d is shared with a process outside the recording",
                      segment);
        return false;
    }
    if (!file) {
        char name[48];
        (void)snprintf(name, sizeof(name), "System V segment %d", segment);
        file = add_file(recorder, FILE_SEGMENT, -1, &status, name);
        file->is_mapped = file->is_recent = file->is_shared = true;
        for (uint64_t at = 0; at < map->size; at += PAGE_BYTES) {
            uint8_t page[PAGE_BYTES];
            struct file_place place = { file->id, at };
            size_t size = task_read(&thread->task, map->address + at, page, sizeof(page));
            if (size && (page[0] || memcmp(page, page + 1, size - 1) != 0))
                log_put(recorder->log, ITEM_FILE_DATA, &place, sizeof(place), page, size);
        }
    }
    map->file = file->id;
    return true;
}

void files_extend(struct recorder *recorder, struct thread *thread, const struct area *area)
{
    struct file *file = files_find_id(recorder->files, area->file);
    if (file && file->fd >= 0)
        cover(recorder, thread, file, area->offset, area->end - area->start);
}

void files_note_writable(struct recorder *recorder, struct thread *thread, uint64_t address,
                         uint64_t size)
{
    const struct area *area;
    for (uint64_t at = address; at - address < size && (area = space_find(thread->task.space, at));
         at = area->end)
        if (area->file && area->flags & MAPPED_SHARED)
            allow_writes(recorder, thread, files_find_id(recorder->files, area->file));
}

static void mark_mapped(struct recorder *recorder)
{
    struct files *files = recorder->files;
    const struct space *previous = NULL;
    files->collections++;
    VEC_EACH (thread, &recorder->threads) {
        struct space *space = (*thread)->task.space;
        if (!space || space == previous)
            continue;
        for (size_t i = 0; i < space->area_count; i++) {
            struct file *file =
                space->areas[i].file ? files_find_id(files, space->areas[i].file) : NULL;
            if (file)
                file->idle_since = files->collections;
        }
        space->has_lost_file = false;
        previous = space;
    }
}

/* The file that has gone longest without a mapping, if too many have none. */
static const struct file *find_surplus(const struct files *files)
{
    const struct file *oldest = NULL;
    size_t idle_count = 0;
    VEC_EACH (file, &files->all) {
        if ((*file)->is_mapped)
            continue;
        idle_count++;
        /* Programs are dearer: their translations go with them. */
        if (!oldest || (*file)->kind > oldest->kind ||
            ((*file)->kind == oldest->kind && (*file)->idle_since < oldest->idle_since))
            oldest = *file;
    }
    return idle_count > IDLE_LIMIT ? oldest : NULL;
}

void files_collect(struct recorder *recorder)
{
    struct files *files = recorder->files;
    mark_mapped(recorder);
    const struct file *surplus = find_surplus(files);
    memset(cache_config(recorder->cache)->mapped_inodes, 0, INODE_SLOTS);
    size_t kept = 0;
    VEC_EACH (each, &files->all) {
        struct file *file = *each;
        bool is_mapped = file->idle_since == files->collections;
        if (file->is_mapped && !is_mapped && (file->agreed || file->must_not_change))
            files_check(recorder, NULL, file);
        file->is_mapped = is_mapped;
        file->is_locked &= is_mapped;
        if (is_mapped || (file != surplus && !file->agreed && !file->is_recent)) {
            files->all.items[kept++] = file;
            files_publish(recorder, file);
        } else {
            struct file_place all = { file->id };
            LOG_PUT(recorder->log, ITEM_FILE_CUT, all);
            files->written_count -= file->agreed != NULL;
            mirror_free(file);
        }
    }
    files->all.count = kept;
}
