#include "trace/backlog.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/util.h"

#define MOST_BYTES (64 * MIB)
#define PAUSE_MS 1

struct kept_record {
    struct kept_record *next;
    size_t size;
    uint64_t words[];
};

struct backlog {
    pthread_mutex_t lock;
    pthread_t thread;
    bool is_running;
    int ring_fd, ready_fd, stop_fd;
    struct ring_buffer *ring;
    struct kept_record *first, **end;
    size_t bytes;
};

static int keep(void *context, void *bytes, size_t size)
{
    struct backlog *backlog = context;
    struct kept_record *record = must_realloc(NULL, sizeof(*record) + size);
    record->next = NULL;
    record->size = size;
    memcpy(record->words, bytes, size);
    *backlog->end = record;
    backlog->end = &record->next;
    backlog->bytes += size;
    return backlog->bytes < MOST_BYTES ? 0 : -EAGAIN;
}

static void drop_first(struct backlog *backlog)
{
    struct kept_record *record = backlog->first;
    backlog->first = record->next;
    if (!backlog->first)
        backlog->end = &backlog->first;
    backlog->bytes -= record->size;
    free(record);
}

/* False if there is no room, or the next record is still being written. */
static bool empty_ring(struct backlog *backlog)
{
    return backlog->bytes < MOST_BYTES && ring_buffer__consume(backlog->ring) > 0;
}

static void *serve(void *context)
{
    struct backlog *backlog = context;
    struct pollfd waits[] = { { backlog->stop_fd, POLLIN }, { backlog->ring_fd, POLLIN } };
    while (poll(waits, COUNT_OF(waits), -1) < 0 || !waits[0].revents) {
        pthread_mutex_lock(&backlog->lock);
        bool has_advanced = empty_ring(backlog);
        if (backlog->first)
            eventfd_write(backlog->ready_fd, 1);
        pthread_mutex_unlock(&backlog->lock);
        if (!has_advanced)
            poll(waits, 1, PAUSE_MS);
    }
    return NULL;
}

/* Gives an errno, or 0. */
static int start_thread(struct backlog *backlog)
{
    sigset_t all, former;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &former);
    int cause = pthread_create(&backlog->thread, NULL, serve, backlog);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    backlog->is_running = cause == 0;
    return cause;
}

struct backlog *backlog_open(int ring_fd, struct error *err)
{
    struct backlog *backlog = must_calloc(1, sizeof(*backlog));
    pthread_mutex_init(&backlog->lock, NULL);
    backlog->end = &backlog->first;
    backlog->ring_fd = ring_fd;
    backlog->ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    backlog->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (backlog->ready_fd >= 0 && backlog->stop_fd >= 0)
        backlog->ring = ring_buffer__new(ring_fd, keep, backlog, NULL);
    int cause = backlog->ring ? start_thread(backlog) : errno;
    if (backlog->is_running)
        return backlog;
    error_set(err, NOWHERE, cause, "cannot start reading a BPF ring buffer");
    backlog_close(backlog);
    return NULL;
}

void backlog_close(struct backlog *backlog)
{
    if (!backlog)
        return;
    if (backlog->is_running && eventfd_write(backlog->stop_fd, 1) == 0)
        pthread_join(backlog->thread, NULL);
    while (backlog->first)
        drop_first(backlog);
    ring_buffer__free(backlog->ring);
    close_fd(&backlog->ready_fd);
    close_fd(&backlog->stop_fd);
    pthread_mutex_destroy(&backlog->lock);
    free(backlog);
}

int backlog_fd(const struct backlog *backlog)
{
    return backlog->ready_fd;
}

void backlog_read(struct backlog *backlog, bool (*take)(void *context, const void *, size_t size),
                  void *context)
{
    pthread_mutex_lock(&backlog->lock);
    empty_ring(backlog);
    for (bool wants_more = true; wants_more && backlog->first; drop_first(backlog))
        wants_more = take(context, backlog->first->words, backlog->first->size);
    eventfd_t count;
    if (backlog->first)
        eventfd_write(backlog->ready_fd, 1);
    else
        eventfd_read(backlog->ready_fd, &count);
    pthread_mutex_unlock(&backlog->lock);
}
