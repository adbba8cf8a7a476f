/*
 * It listens on each CPU and drops what is not wanted. Listening to one process would take a
 * descriptor for each thread on each CPU, and add work to each of its context switches.
 */
#include "process/watcher.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/reader.h"

#define PAGE_BYTES 4096
#define LARGEST_RING (512 * KIB)
#define SMALLEST_RING (64 * KIB)
#define ALL_RINGS_BUDGET (8 * MIB)
#define MOST_PASSES 4
#define ANONYMOUS_NAME "//anon"

struct ring {
    int fd;
    struct perf_event_mmap_page *page;
};

struct watcher {
    pid_t pid;
    int poll_fd;
    size_t ring_size, ring_count;
    struct ring rings[];
};

struct batch {
    struct arena arena;
    VEC(struct process_event) events;
};

static bool add_ring(struct watcher *watcher, int cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(attributes),
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TIME,
        .sample_id_all = true,
        .mmap = true,
        .mmap2 = true,
        .comm = true,
        .comm_exec = true,
        .task = true,
        .use_clockid = true,
        .clockid = CLOCK_MONOTONIC,
        .watermark = true,
        .wakeup_watermark = 1,
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV; /* it is offline */
    void *page =
        mmap(NULL, PAGE_BYTES + watcher->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    watcher->rings[watcher->ring_count++] = (struct ring){ fd, page };
    struct epoll_event wanted = { EPOLLIN };
    return page != MAP_FAILED && epoll_ctl(watcher->poll_fd, EPOLL_CTL_ADD, fd, &wanted) == 0;
}

struct watcher *watcher_open(pid_t pid, struct error *err)
{
    size_t cpu_count = (size_t)sysconf(_SC_NPROCESSORS_CONF);
    struct watcher *watcher = must_calloc(1, sizeof(*watcher) + cpu_count * sizeof(struct ring));
    *watcher = (struct watcher){ pid, epoll_create1(EPOLL_CLOEXEC), LARGEST_RING };
    while (watcher->ring_size > SMALLEST_RING && watcher->ring_size * cpu_count > ALL_RINGS_BUDGET)
        watcher->ring_size /= 2;
    for (size_t cpu = 0; cpu < cpu_count; cpu++)
        if (watcher->poll_fd < 0 || !add_ring(watcher, (int)cpu)) {
            error_set(err, NOWHERE, errno, "cannot watch what processes map");
            watcher_close(watcher);
            return NULL;
        }
    return watcher;
}

void watcher_close(struct watcher *watcher)
{
    if (!watcher)
        return;
    for (struct ring *ring = watcher->rings; ring < watcher->rings + watcher->ring_count; ring++) {
        if (ring->page != MAP_FAILED)
            munmap(ring->page, PAGE_BYTES + watcher->ring_size);
        close(ring->fd);
    }
    close_fd(&watcher->poll_fd);
    free(watcher);
}

int watcher_fd(const struct watcher *watcher)
{
    return watcher->poll_fd;
}

static struct mapping decode_mapping(struct reader *body, struct arena *arena)
{
    struct mapping mapping = { .start = read_le(body, 8), .is_executable = true };
    mapping.end = mapping.start + read_le(body, 8);
    mapping.offset = read_le(body, 8);
    unsigned major = (unsigned)read_le(body, 4);
    mapping.file.device = makedev(major, (unsigned)read_le(body, 4));
    mapping.file.inode = read_le(body, 8);
    read_le(body, 8); /* the inode's generation */
    uint64_t protection = read_le(body, 4);
    mapping.is_readable = protection & PROT_READ;
    mapping.is_writable = protection & PROT_WRITE;
    mapping.is_shared = read_le(body, 4) & MAP_SHARED;
    char *path =
        arena_strndup(arena, (const char *)body->at, strnlen((const char *)body->at, body->left));
    maps_set_path(&mapping, path + (strcmp(path, ANONYMOUS_NAME) ? 0 : strlen(path)));
    if (!mapping.file.inode)
        mapping.offset = 0;
    return mapping;
}

/* False for a record that tells nothing new, such as one of a thread. */
static bool decode(struct perf_event_header header, struct reader body, struct arena *arena,
                   struct process_event *event)
{
    memcpy(&event->time_ns, body.at + body.left - sizeof(uint64_t), sizeof(uint64_t));
    event->pid = (pid_t)read_le(&body, 4);
    pid_t second = (pid_t)read_le(&body, 4);
    switch (header.type) {
    case PERF_RECORD_MMAP2:
        event->kind = PROCESS_MAPPED;
        event->mapping = decode_mapping(&body, arena);
        return true;
    case PERF_RECORD_COMM:
        event->kind = PROCESS_EXECUTED;
        return header.misc & PERF_RECORD_MISC_COMM_EXEC;
    case PERF_RECORD_FORK:
        event->kind = PROCESS_FORKED;
        event->parent = second;
        return event->pid != event->parent;
    case PERF_RECORD_EXIT:
        event->kind = PROCESS_ENDED;
        return event->pid == (pid_t)read_le(&body, 4);
    default:
        event->kind = PROCESS_EVENTS_LOST;
        return header.type == PERF_RECORD_LOST;
    }
}

/* Says whether there was anything. */
static bool empty_ring(const struct watcher *watcher, const struct ring *ring, struct batch *batch)
{
    uint64_t tail = ring->page->data_tail;
    size_t size = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - tail;
    if (!size)
        return false;
    const uint8_t *data = (const uint8_t *)ring->page + PAGE_BYTES;
    size_t start = tail % watcher->ring_size, first = MIN(size, watcher->ring_size - start);
    AUTO_FREE uint8_t *copy = must_realloc(NULL, size);
    memcpy(copy, data + start, first);
    memcpy(copy + first, data, size - first);
    __atomic_store_n(&ring->page->data_tail, tail + size, __ATOMIC_RELEASE);

    struct perf_event_header header;
    for (size_t at = 0; at < size; at += header.size) {
        memcpy(&header, copy + at, sizeof(header));
        struct reader body = { copy + at + sizeof(header), header.size - sizeof(header) };
        struct process_event event = { 0 };
        if (!decode(header, body, &batch->arena, &event))
            continue;
        if (event.kind == PROCESS_EVENTS_LOST)
            event.pid = watcher->pid;
        /* A process outside our pid namespace has the number 0. */
        if (event.kind == PROCESS_EVENTS_LOST ||
            (watcher->pid == WATCH_EVERY_PROCESS ? event.pid > 0 : event.pid == watcher->pid))
            VEC_PUSH(&batch->arena, &batch->events, event);
    }
    return true;
}

static int by_time(const void *left, const void *right)
{
    const struct process_event *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void watcher_read(struct watcher *watcher,
                  void (*take)(void *context, const struct process_event *event), void *context)
{
    struct batch batch = { 0 };
    /* A process may move to a CPU whose ring was just read, so go round until nothing is new. */
    bool has_found = true;
    for (int pass = 0; has_found && pass < MOST_PASSES; pass++) {
        has_found = false;
        for (size_t i = 0; i < watcher->ring_count; i++)
            has_found |= empty_ring(watcher, &watcher->rings[i], &batch);
    }
    if (batch.events.count)
        qsort(batch.events.items, batch.events.count, sizeof(batch.events.items[0]), by_time);
    VEC_EACH (event, &batch.events)
        take(context, event);
    arena_free(&batch.arena);
}
