#include "kernel/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/arena.h"
#include "kernel/features.h"
#include "kernel/timers.h"

#define MOST_CLOSERS 64
#define CLOSER_STACK_SIZE (256 * KIB)

struct attachments {
    struct arena arena;
    uint32_t cpu_count;
    VEC(int) clocks, links;
    VEC(int) slow_links; /* closing one waits for the kernel's grace periods */
    size_t next_to_close;
    struct timers *timers;
};

struct attachments *attachments_open(uint32_t cpu_count)
{
    struct attachments *set = must_calloc(1, sizeof(*set));
    set->cpu_count = cpu_count;
    set->timers = timers_open();
    return set;
}

static int open_perf_event(struct perf_event_attr attributes, int cpu, int program_fd)
{
    attributes.size = sizeof(attributes);
    int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0) {
        int cause = errno;
        close_fd(&fd);
        errno = cause;
    }
    return fd;
}

static bool cannot_attach(const struct event *event, struct error *err)
{
    if (errno == EACCES || errno == EPERM)
        return fail(err, NOWHERE, 0,
                    "the kernel does not permit attaching to %s; that needs root or CAP_PERFMON, "
                    "and in a container a seccomp profile that allows perf_event_open and bpf",
                    event->name);
    return fail(err, NOWHERE, errno, "cannot attach to %s", event->name);
}

static bool add_clocks(struct attachments *set, const struct event *event, int program_fd,
                       struct error *err)
{
    struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
                                          .config = PERF_COUNT_SW_CPU_CLOCK,
                                          .sample_period = event->interval_ns,
                                          .disabled = true };
    for (int cpu = 0; cpu < (int)set->cpu_count; cpu++) {
        if (event->cpu != EVERY_CPU && event->cpu != cpu)
            continue;
        int fd = open_perf_event(attributes, cpu, program_fd);
        if (fd >= 0)
            VEC_PUSH(&set->arena, &set->clocks, fd);
        else if (errno != ENODEV || event->cpu != EVERY_CPU) /* ENODEV: the CPU is offline */
            return cannot_attach(event, err);
    }
    return true;
}

static struct perf_event_attr describe_trace_event(const struct event *event)
{
    if (event->kind == EVENT_TRACEPOINT)
        return (struct perf_event_attr){ .type = PERF_TYPE_TRACEPOINT,
                                         .config = event->tracepoint_id,
                                         .disabled = true };
    return (struct perf_event_attr){ .type = (uint32_t)kprobe_event_type(),
                                     .config = event->kind == EVENT_KRETPROBE,
                                     .kprobe_func = (uintptr_t)event->function };
}

bool attachments_add(struct attachments *set, const struct event *event, int program_fd,
                     struct error *err)
{
    int fd = -1;
    switch (event->kind) {
    case EVENT_REQUEST:
        return true;
    case EVENT_TIMER:
        timers_add(set->timers, event, program_fd);
        return true;
    case EVENT_CPU_CLOCK:
        return add_clocks(set, event, program_fd, err);
    case EVENT_RAW_TRACEPOINT:
    case EVENT_FENTRY:
    case EVENT_FEXIT:
        fd = bpf_raw_tracepoint_open(NULL, program_fd);
        break;
    case EVENT_TRACEPOINT:
    case EVENT_KPROBE:
    case EVENT_KRETPROBE:
        /* The program runs on every CPU, whichever one the event is opened on. */
        fd = open_perf_event(describe_trace_event(event), 0, program_fd);
        break;
    }
    if (fd >= 0 && event->kind == EVENT_RAW_TRACEPOINT)
        VEC_PUSH(&set->arena, &set->links, fd);
    else if (fd >= 0)
        VEC_PUSH(&set->arena, &set->slow_links, fd);
    return fd >= 0 || cannot_attach(event, err);
}

bool attachments_start(struct attachments *set, struct error *err)
{
    VEC_EACH (fd, &set->clocks)
        if (ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0) != 0)
            return fail(err, NOWHERE, errno, "cannot start a CPU's clock");
    return timers_start(set->timers, err);
}

bool attachments_stop(struct attachments *set, struct error *err)
{
    return timers_stop(set->timers, err);
}

static void *close_slow_links(void *context)
{
    struct attachments *set = context;
    for (;;) {
        size_t next = __atomic_fetch_add(&set->next_to_close, 1, __ATOMIC_RELAXED);
        if (next >= set->slow_links.count)
            return NULL;
        close_fd(&set->slow_links.items[next]);
    }
}

/* Threads that wait at the same time share their grace periods. */
static void close_in_parallel(struct attachments *set)
{
    pthread_t closers[MOST_CLOSERS];
    size_t started = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, CLOSER_STACK_SIZE);
    while (started + 1 < MIN(set->slow_links.count, MOST_CLOSERS) &&
           pthread_create(&closers[started], &attributes, close_slow_links, set) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    close_slow_links(set);
    while (started)
        pthread_join(closers[--started], NULL);
}

void attachments_close(struct attachments *set)
{
    if (!set)
        return;
    timers_close(set->timers);
    VEC_EACH (fd, &set->clocks)
        close_fd(fd);
    VEC_EACH (fd, &set->links)
        close_fd(fd);
    close_in_parallel(set);
    arena_free(&set->arena);
    free(set);
}
