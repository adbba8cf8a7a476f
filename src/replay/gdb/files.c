/* The recording's programs and libraries, for gdb to read. No other file of ours can be reached. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/file.h"
#include "replay/gdb/server.h"

#define COMPARED_AT_ONCE 65536
#define DESCRIPTOR_LIMIT 4096
#define GDB_REGULAR_FILE 0100000

static bool holds_file(const struct store *store, uint32_t file, const char *path)
{
    static uint8_t ours[COMPARED_AT_ONCE], theirs[COMPARED_AT_ONCE];
    AUTO_CLOSE int fd = path[0] == '/' ? file_open_regular(AT_FDCWD, path) : -1;
    uint64_t size = store_find(store, file)->size;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0 || (uint64_t)status.st_size != size)
        return false;
    for (uint64_t at = 0; at < size; at += sizeof(ours)) {
        size_t count = MIN(size - at, sizeof(ours));
        if (memory_read(fd, at, theirs, count) != count ||
            memory_read(store_fd(store), store_offset(file, at), ours, count) != count ||
            memcmp(ours, theirs, count) != 0)
            return false;
    }
    return true;
}

/* It keeps its last name, by which people and gdb's scripts know it. */
static const char *extract(struct server *server, uint32_t file)
{
    const struct store *store = server->replayer->store;
    const struct stored_file *stored = store_find(store, file);
    const char *folder = arena_printf(&server->arena, "%s/%u", server->workspace, file);
    const char *path = arena_printf(&server->arena, "%s/%s", folder, basename(stored->path));
    mkdir(folder, S_IRWXU);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRWXU);
    off_t at = (off_t)store_offset(file, 0), end = at + (off_t)stored->size;
    while (fd >= 0 && at < end)
        if (sendfile(fd, store_fd(store), &at, (size_t)(end - at)) <= 0)
            return NULL;
    return fd < 0 ? NULL : path;
}

const char *local_path(struct server *server, const struct replay_thread *thread, uint64_t address,
                       const char *name)
{
    const struct store *store = server->replayer->store;
    const struct area *area = space_find(thread->task.space, address);
    const struct stored_file *stored = area && area->file ? store_find(store, area->file) : NULL;
    if (!stored)
        return NULL;
    struct table_entry *slot =
        table_slot(&server->arena, &server->local_paths, &area->file, sizeof(area->file));
    if (slot->value)
        return slot->value;
    const char *path = stored->path;
    if (holds_file(store, area->file, name))
        path = arena_strdup(&server->arena, name);
    else if (!holds_file(store, area->file, path))
        path = extract(server, area->file);
    if (path)
        table_put_text(&server->arena, &server->served, path, (void *)path);
    return slot->value = (void *)path;
}

static void describe_maps(const struct server *server, const struct replay_thread *thread,
                          struct text *out)
{
    const struct space *space = thread->task.space;
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        const struct stored_file *stored =
            area->file ? store_find(server->replayer->store, area->file) : NULL;
        bool is_stack = thread->image.stack >= area->start && thread->image.stack < area->end;
        const char *unnamed = is_stack ? "[stack]" : "";
        text_printf(out, "%" PRIx64 "-%" PRIx64 " %c%c%c%c %08" PRIx64 " 00:00 %u %s\n",
                    area->start, area->end, area->protection & PROT_READ ? 'r' : '-',
                    area->protection & PROT_WRITE ? 'w' : '-',
                    area->protection & PROT_EXEC ? 'x' : '-',
                    area->flags & MAPPED_SHARED ? 's' : 'p', stored ? area->offset : 0, area->file,
                    stored ? stored->path : unnamed);
    }
}

/* The thread that /proc/PID/.../NAME is about, or NULL. */
static const struct replay_thread *thread_of_path(const struct server *server, const char *path,
                                                  const char *name)
{
    static const char proc[] = "/proc/";
    if (strncmp(path, proc, strlen(proc)) != 0 || strcmp(basename(path), name) != 0)
        return NULL;
    return replay_find_process(server->replayer, strtoull(path + strlen(proc), NULL, 10));
}

static int open_named(struct server *server, const char *name)
{
    const struct replay_thread *thread = find_thread(server, server->session.general);
    if (thread)
        loader_has_changed(server, thread);
    const char *path = table_get_text(&server->served, name);
    if (path)
        return file_open_regular(AT_FDCWD, path);
    thread = thread_of_path(server, name, "maps");
    if (!thread)
        return -1;
    struct text maps = { 0 };
    int fd = memfd_create("maps", MFD_CLOEXEC);
    describe_maps(server, thread, &maps);
    memory_write(fd, 0, maps.bytes, maps.size);
    free(maps.bytes);
    return fd;
}

static void reply_failure(struct server *server, int cause)
{
    text_printf(&server->reply, "F-1,%x", cause);
}

static void reply_data(struct server *server, const void *bytes, size_t size)
{
    text_printf(&server->reply, "F%zx;", size);
    text_add(&server->reply, bytes, size);
}

static void on_open(struct server *server, struct reader *request)
{
    struct session *session = &server->session;
    char name[PATH_MAX] = "";
    take_hex_bytes(request, name, sizeof(name) - 1);
    expect_text(request, ",");
    size_t index = 0;
    while (index < session->descriptors.count && session->descriptors.items[index] >= 0)
        index++;
    int fd =
        take_hex(request) == O_RDONLY && index < DESCRIPTOR_LIMIT ? open_named(server, name) : -1;
    if (fd < 0) {
        reply_failure(server, ENOENT);
        return;
    }
    if (index == session->descriptors.count)
        VEC_PUSH(&session->arena, &session->descriptors, -1);
    session->descriptors.items[index] = fd;
    text_printf(&server->reply, "F%zx", index);
}

static int *take_descriptor(struct server *server, struct reader *request)
{
    struct session *session = &server->session;
    uint64_t index = take_hex(request);
    if (index < session->descriptors.count && session->descriptors.items[index] >= 0)
        return &session->descriptors.items[index];
    reply_failure(server, EBADF);
    return NULL;
}

static void read_file(struct server *server, int fd, struct reader *request)
{
    uint8_t bytes[PACKET_LIMIT / 2 - 16];
    expect_text(request, ",");
    uint64_t size = take_hex(request);
    expect_text(request, ",");
    reply_data(server, bytes, memory_read(fd, take_hex(request), bytes, MIN(size, sizeof(bytes))));
}

static void describe_file(struct server *server, int fd)
{
    struct stat status = { 0 };
    fstat(fd, &status);
    struct __attribute__((packed)) {
        uint32_t device, inode, mode, links, user, group, special;
        uint64_t size, block_size, blocks;
        uint32_t accessed, modified, changed;
    } description = { .inode = htobe32((uint32_t)status.st_ino),
                      .mode = htobe32(GDB_REGULAR_FILE | S_IRUSR),
                      .size = htobe64((uint64_t)status.st_size),
                      .modified = htobe32((uint32_t)status.st_mtime) };
    reply_data(server, &description, sizeof(description));
}

static void on_read_link(struct server *server, struct reader *request)
{
    char name[PATH_MAX] = "";
    take_hex_bytes(request, name, sizeof(name) - 1);
    const struct replay_thread *thread = thread_of_path(server, name, "exe");
    if (thread)
        reply_data(server, thread->image.path, strlen(thread->image.path));
    else
        reply_failure(server, ENOENT);
}

void on_file(struct server *server, struct reader *request)
{
    int *fd;
    if (take_text(request, "setfs:")) {
        reply_text(server, "F0");
    } else if (take_text(request, "open:")) {
        on_open(server, request);
    } else if (take_text(request, "readlink:")) {
        on_read_link(server, request);
    } else if (take_text(request, "pread:") && (fd = take_descriptor(server, request))) {
        read_file(server, *fd, request);
    } else if (take_text(request, "fstat:") && (fd = take_descriptor(server, request))) {
        describe_file(server, *fd);
    } else if (take_text(request, "close:") && (fd = take_descriptor(server, request))) {
        close_fd(fd);
        reply_text(server, "F0");
    }
}
