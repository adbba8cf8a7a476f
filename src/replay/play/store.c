#include "replay/play/store.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/table.h"

struct store {
    int fd;
    struct arena arena;
    struct table files;
};

struct store *store_open(struct error *err)
{
    struct store *store = must_calloc(1, sizeof(*store));
    store->fd = memfd_create("unstir-store", MFD_CLOEXEC);
    sighandler_t saved = signal(SIGXFSZ, SIG_IGN);
    bool is_made = store->fd >= 0 && !ftruncate(store->fd, (off_t)store_offset(FILE_ID_LIMIT, 0));
    if (!is_made)
        error_set(err, NOWHERE, errno, "cannot make a sparse file in memory (is `ulimit -f` set?)");
    (void)signal(SIGXFSZ, saved);
    if (is_made)
        return store;
    store_close(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    close_fd(&store->fd);
    arena_free(&store->arena);
    free(store);
}

int store_fd(const struct store *store)
{
    return store->fd;
}

void store_add(struct store *store, struct file_place size, const void *path, size_t length)
{
    uint32_t id = (uint32_t)size.file;
    struct table_entry *slot = table_slot(&store->arena, &store->files, &id, sizeof(id));
    if (slot->value)
        return;
    struct stored_file *file = slot->value = NEW(&store->arena, struct stored_file);
    *file = (struct stored_file){ arena_strndup(&store->arena, path, length),
                                  MIN(size.offset, FILE_SIZE_LIMIT) };
}

bool store_write(struct store *store, struct file_place place, const void *bytes, size_t size,
                 struct error *err)
{
    off_t at = (off_t)store_offset(place.file, place.offset);
    if (pwrite(store->fd, bytes, size, at) != (ssize_t)size)
        return fail(err, NOWHERE, errno, "cannot keep a mapped file in memory");
    return true;
}

bool store_cut(struct store *store, struct file_place place, struct error *err)
{
    if (place.offset < FILE_SIZE_LIMIT &&
        fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)store_offset(place.file, place.offset),
                  (off_t)(FILE_SIZE_LIMIT - place.offset)) != 0)
        return fail(err, NOWHERE, errno, "cannot shorten a mapped file");
    return true;
}

const struct stored_file *store_find(const struct store *store, uint32_t file)
{
    return table_get(&store->files, &file, sizeof(file));
}

int store_extract(const struct store *store, uint32_t file, struct error *err)
{
    const struct stored_file *stored = store_find(store, file);
    if (!stored) {
        error_set(err, NOWHERE, 0, "the recording has no file number %u", file);
        return -1;
    }
    int fd = memfd_create("unstir-file", MFD_CLOEXEC);
    off_t at = (off_t)store_offset(file, 0), end = at + (off_t)stored->size;
    while (fd >= 0 && at < end) {
        if (sendfile(fd, store->fd, &at, (size_t)(end - at)) <= 0)
            break;
    }
    if (fd >= 0 && at == end && lseek(fd, 0, SEEK_SET) == 0)
        return fd;
    error_set(err, NOWHERE, errno, "cannot copy %s out of the recording", stored->path);
    close_fd(&fd);
    return -1;
}
