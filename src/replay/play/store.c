#include "replay/play/store.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/table.h"

#define EXTENT_LIMIT (256 * MIB)

struct extent {
    off_t at;
    size_t size;
    void *bytes;
};

/* What a file once held. It is copied out only when the file is about to hold something else. */
struct contents {
    unsigned users;
    struct file *holder; /* until then */
    struct arena arena;
    VEC(struct extent) extents;
};

struct file {
    struct stored_file named;
    uint32_t id;
    bool is_empty, is_writable;
    struct contents *contents; /* what it holds, if a version has that */
};

struct store {
    int fd;
    struct arena arena;
    struct table files;
    VEC(struct file *) by_age;
    uint64_t saved_bytes;
};

struct store_version {
    size_t count;
    struct contents *contents[]; /* by age; NULL for an empty file */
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

static struct file *file_of(struct store *store, uint64_t number)
{
    uint32_t id = (uint32_t)number;
    struct table_entry *slot = table_slot(&store->arena, &store->files, &id, sizeof(id));
    if (!slot->value) {
        struct file *file = slot->value = NEW(&store->arena, struct file);
        *file = (struct file){ .id = id, .is_empty = true };
        VEC_PUSH(&store->arena, &store->by_age, file);
    }
    return slot->value;
}

void store_add(struct store *store, struct file_place size, const void *path, size_t length)
{
    struct stored_file *named = &file_of(store, size.file)->named;
    if (!named->path)
        *named = (struct stored_file){ arena_strndup(&store->arena, path, length),
                                       MIN(size.offset, FILE_SIZE_LIMIT) };
}

static void forget_extents(struct store *store, struct contents *contents)
{
    VEC_EACH (extent, &contents->extents)
        store->saved_bytes -= extent->size;
    arena_free(&contents->arena);
    memset(&contents->extents, 0, sizeof(contents->extents));
}

/* Call it before the file changes. */
static bool copy_out(struct store *store, struct file *file, struct error *err)
{
    struct contents *contents = file->contents;
    if (!contents)
        return true;
    file->contents = NULL;
    contents->holder = NULL;
    off_t at = (off_t)store_offset(file->id, 0), end = at + (off_t)FILE_SIZE_LIMIT;
    while ((at = lseek(store->fd, at, SEEK_DATA)) >= 0 && at < end) {
        off_t hole = lseek(store->fd, at, SEEK_HOLE);
        size_t size = MIN((size_t)(MIN(hole, end) - at), EXTENT_LIMIT);
        struct extent extent = { at, size, arena_alloc(&contents->arena, size) };
        if (pread(store->fd, extent.bytes, size, at) != (ssize_t)size)
            return fail(err, NOWHERE, errno, "cannot copy a mapped file");
        VEC_PUSH(&contents->arena, &contents->extents, extent);
        store->saved_bytes += size;
        at += (off_t)size;
    }
    return true;
}

static bool write_extent(const struct store *store, off_t at, const void *bytes, size_t size,
                         struct error *err)
{
    if (pwrite(store->fd, bytes, size, at) != (ssize_t)size)
        return fail(err, NOWHERE, errno, "cannot keep a mapped file in memory");
    return true;
}

bool store_write(struct store *store, struct file_place place, const void *bytes, size_t size,
                 struct error *err)
{
    struct file *file = file_of(store, place.file);
    file->is_empty = false;
    return copy_out(store, file, err) &&
           write_extent(store, (off_t)store_offset(place.file, place.offset), bytes, size, err);
}

bool store_cut(struct store *store, struct file_place place, struct error *err)
{
    struct file *file = file_of(store, place.file);
    if (!copy_out(store, file, err))
        return false;
    file->is_empty |= !place.offset;
    if (place.offset < FILE_SIZE_LIMIT &&
        fallocate(store->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)store_offset(place.file, place.offset),
                  (off_t)(FILE_SIZE_LIMIT - place.offset)) != 0)
        return fail(err, NOWHERE, errno, "cannot shorten a mapped file");
    return true;
}

void store_note_writable(struct store *store, uint32_t file)
{
    struct error ignored;
    struct file *found = file_of(store, file);
    found->is_writable = true;
    copy_out(store, found, &ignored);
}

struct store_version *store_save(struct store *store, struct error *err)
{
    struct store_version *version =
        must_calloc(1, sizeof(*version) + store->by_age.count * sizeof(version->contents[0]));
    VEC_EACH (each, &store->by_age) {
        struct file *file = *each;
        if (!file->contents && (file->is_writable || !file->is_empty)) {
            file->contents = must_calloc(1, sizeof(*file->contents));
            file->contents->holder = file;
        }
        if (file->contents)
            file->contents->users++;
        version->contents[version->count++] = file->contents;
        if (file->is_writable && !copy_out(store, file, err)) {
            store_free_version(store, version);
            return NULL;
        }
    }
    return version;
}

static bool restore_file(struct store *store, struct file *file, struct contents *contents,
                         struct error *err)
{
    if (contents ? contents == file->contents : file->is_empty && !file->is_writable)
        return true;
    if (!store_cut(store, (struct file_place){ file->id }, err))
        return false;
    if (!contents)
        return true;
    file->is_empty = false;
    VEC_EACH (extent, &contents->extents)
        if (!write_extent(store, extent->at, extent->bytes, extent->size, err))
            return false;
    if (!file->is_writable) {
        forget_extents(store, contents);
        contents->holder = file;
        file->contents = contents;
    }
    return true;
}

bool store_restore(struct store *store, const struct store_version *version, struct error *err)
{
    for (size_t i = 0; i < store->by_age.count; i++)
        if (!restore_file(store, store->by_age.items[i],
                          i < version->count ? version->contents[i] : NULL, err))
            return false;
    return true;
}

void store_free_version(struct store *store, struct store_version *version)
{
    for (size_t i = 0; version && i < version->count; i++) {
        struct contents *contents = version->contents[i];
        if (!contents || --contents->users)
            continue;
        if (contents->holder)
            contents->holder->contents = NULL;
        forget_extents(store, contents);
        free(contents);
    }
    free(version);
}

uint64_t store_saved_bytes(const struct store *store)
{
    return store->saved_bytes;
}

const struct stored_file *store_find(const struct store *store, uint32_t file)
{
    const struct file *found = table_get(&store->files, &file, sizeof(file));
    return found && found->named.path ? &found->named : NULL;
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
