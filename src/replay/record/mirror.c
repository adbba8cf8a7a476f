#include "replay/record/mirror.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE 4096

static uint8_t chunk[CHUNK_LIMIT];

static uint64_t size_of(const struct file *file)
{
    return (uint64_t)file->status.st_size;
}

static bool grow_view(uint8_t **view, int fd, uint64_t old_size, uint64_t size)
{
    int flags = MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    void *grown = *view ? mremap(*view, old_size, size, MREMAP_MAYMOVE)
                        : mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (grown != MAP_FAILED)
        *view = grown;
    return grown != MAP_FAILED;
}

static void take(struct file *file, struct log_writer *log, uint64_t offset, const uint8_t *bytes,
                 size_t size)
{
    struct file_place place = { file->id, offset };
    log_put(log, ITEM_FILE_DATA, &place, sizeof(place), bytes, size);
    if (file->copy && pwrite(file->copy_fd, bytes, size, (off_t)offset) != (ssize_t)size)
        memcpy(file->copy + offset, bytes, size);
    if (file->agreed)
        memcpy(file->agreed + offset, bytes, size);
}

static size_t read_chunk(const struct file *file, uint64_t offset, uint64_t end)
{
    ssize_t count = pread(file->fd, chunk, MIN(end - offset, sizeof(chunk)), (off_t)offset);
    return (size_t)MAX(count, 0);
}

static void take_range(struct file *file, struct log_writer *log, uint64_t start, uint64_t end)
{
    end = MIN(end, size_of(file));
    for (size_t size; start < end && (size = read_chunk(file, start, end)); start += size)
        if (chunk[0] || memcmp(chunk, chunk + 1, size - 1) != 0)
            take(file, log, start, chunk, size);
}

bool mirror_cover(struct file *file, struct log_writer *log, uint64_t start, uint64_t end)
{
    uint64_t old_end = file->end;
    if (end > old_end && file->kind == FILE_COPIED &&
        (!grow_view(&file->copy, file->copy_fd, old_end, end) ||
         (file->agreed && !grow_view(&file->agreed, -1, old_end, end))))
        return false;
    if (!old_end)
        file->start = file->end = start;
    take_range(file, log, start, file->start);
    take_range(file, log, file->end, end);
    file->start = MIN(file->start, start);
    file->end = MAX(file->end, end);
    return true;
}

bool mirror_allow_writes(struct file *file)
{
    char path[32];
    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", file->fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    close(file->fd);
    file->fd = fd;
    if (!grow_view(&file->agreed, -1, 0, file->end))
        return false;
    uint64_t end = MIN(file->end, size_of(file));
    for (uint64_t at = file->start; at < end; at += PAGE)
        if (memcmp(file->agreed + at, file->copy + at, MIN(PAGE, end - at)) != 0)
            memcpy(file->agreed + at, file->copy + at, MIN(PAGE, end - at));
    return true;
}

/* Narrows [*start, *end) to the bytes from the first difference to the last. */
static bool find_difference(const uint8_t *one, const uint8_t *other, size_t *start, size_t *end)
{
    if (memcmp(one + *start, other + *start, *end - *start) == 0)
        return false;
    while (one[*start] == other[*start])
        ++*start;
    while (one[*end - 1] == other[*end - 1])
        --*end;
    return true;
}

void mirror_push(struct file *file, uint64_t start, uint64_t end)
{
    struct stat now = { .st_size = -1 };
    if (!file->agreed)
        return;
    end = MIN(end, MIN(file->end, size_of(file)));
    for (uint64_t at = MAX(start, file->start); at < end; at += PAGE) {
        size_t first = at, last = MIN(at + PAGE, end);
        if (!find_difference(file->copy, file->agreed, &first, &last))
            continue;
        /* A write through a mapping never makes a file longer. */
        if (now.st_size < 0 && fstat(file->fd, &now) != 0)
            return;
        last = MIN(last, (uint64_t)now.st_size);
        if (first < last && pwrite(file->fd, file->copy + first, last - first, (off_t)first) ==
                                (ssize_t)(last - first))
            memcpy(file->agreed + first, file->copy + first, last - first);
    }
}

static void follow_size(struct file *file, struct log_writer *log, const struct stat *now)
{
    uint64_t size = (uint64_t)now->st_size, old_end = MIN(file->end, size_of(file));
    if (size < size_of(file)) {
        struct file_place place = { file->id, size };
        LOG_PUT(log, ITEM_FILE_CUT, place);
        if (file->agreed && size < old_end)
            memset(file->agreed + size, 0, old_end - size);
    }
    if (size == size_of(file) || ftruncate(file->copy_fd, now->st_size) == 0)
        file->status = *now;
}

bool mirror_pull(struct file *file, struct log_writer *log, uint64_t start, uint64_t end)
{
    struct stat now;
    if (fstat(file->fd, &now) != 0)
        return false;
    follow_size(file, log, &now);
    const uint8_t *known = file->agreed ? file->agreed : file->copy;
    bool differs = false;
    start = MAX(start, file->start);
    end = MIN(end, MIN(file->end, size_of(file)));
    for (size_t size; start < end && (size = read_chunk(file, start, end)); start += size) {
        for (size_t at = 0; at < size; at += PAGE) {
            size_t first = at, last = MIN(at + PAGE, size);
            if (find_difference(chunk, known + start, &first, &last)) {
                take(file, log, start + first, chunk + first, last - first);
                differs = true;
            }
        }
    }
    return differs;
}

bool mirror_looks_changed(const struct file *file, const struct stat *now)
{
    return now->st_size != file->status.st_size ||
           now->st_mtim.tv_sec != file->status.st_mtim.tv_sec ||
           now->st_mtim.tv_nsec != file->status.st_mtim.tv_nsec;
}

void mirror_free(struct file *file)
{
    mirror_push(file, 0, UINT64_MAX);
    if (file->copy)
        munmap(file->copy, file->end);
    if (file->agreed)
        munmap(file->agreed, file->end);
    close_fd(&file->fd);
    close_fd(&file->copy_fd);
    free(file->path);
    free(file);
}
