#include "kernel/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/arena.h"
#include "kernel/links.h"
#include "kernel/timers.h"

#define KERNEL_ENOTSUPP 524 /* for an instruction that uprobes cannot step over */
#define MOST_CLOSERS 64
#define CLOSER_STACK_SIZE (256 * KIB)

struct attachments {
    struct arena arena;
    uint32_t cpu_count;
    VEC(int) clocks, links;
    VEC(int) slow_links;   /* closing one waits for the kernel's grace periods */
    VEC(int) kprobe_links; /* some of the slow ones */
    size_t next_to_close;
    struct progress progress;
    size_t steps_done, skipped_count;
    struct error first_skipped;
    struct timers *timers;
};

size_t attachment_steps(const struct event *event)
{
    return event->is_multi ? 1 : MAX(event->places.count, 1);
}

struct attachments *attachments_open(uint32_t cpu_count, struct notifier notifier, size_t steps)
{
    struct attachments *set = must_calloc(1, sizeof(*set));
    set->cpu_count = cpu_count;
    set->progress = (struct progress){ notifier, "attached", "events", steps };
    set->timers = timers_open();
    return set;
}

static bool cannot_attach(const char *name, struct error *err)
{
    if (errno == EACCES || errno == EPERM)
        return fail(err, NOWHERE, 0,
                    "the kernel does not permit attaching to %s; that needs root or CAP_PERFMON, "
                    "and in a container a seccomp profile that allows perf_event_open and bpf",
                    name);
    return fail(err, NOWHERE, errno, "cannot attach to %s", name);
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
        int fd = link_perf_event(attributes, cpu, program_fd);
        if (fd >= 0)
            VEC_PUSH(&set->arena, &set->clocks, fd);
        else if (errno != ENODEV || event->cpu != EVERY_CPU) /* ENODEV: the CPU is offline */
            return cannot_attach(event->name, err);
    }
    return true;
}

void attachments_skip(struct attachments *set, const struct error *reason)
{
    if (!set->skipped_count++)
        set->first_skipped = *reason;
}

void attachments_report_skipped(const struct attachments *set, struct warner warner)
{
    const struct error *first = &set->first_skipped;
    if (set->skipped_count)
        warn_at(warner, NOWHERE, "skipped %zu probe%s that the kernel refuses; the first: %s%s%s",
                set->skipped_count, set->skipped_count == 1 ? "" : "s", first->text,
                first->cause ? ": " : "", first->cause ? strerror(first->cause) : "");
}

/* For after a call that failed. Says whether the run can go on without it. */
static bool go_without(struct attachments *set, const char *name, bool is_optional,
                       struct error *err)
{
    if (errno == ESRCH) /* the process has ended, which the run learns in its own time */
        return true;
    if (errno == KERNEL_ENOTSUPP)
        errno = EOPNOTSUPP;
    bool concerns_all = errno == EMFILE || errno == ENOMEM || errno == EACCES;
    if (!is_optional && errno == EINVAL)
        return fail(
            err, NOWHERE, 0,
            "the kernel refuses to attach to %s; it keeps probes out of some of its own code",
            name);
    if (!is_optional || concerns_all)
        return cannot_attach(name, err);
    error_set(err, NOWHERE, errno, "%s", name);
    attachments_skip(set, err);
    return true;
}

static bool keep_link(struct attachments *set, const struct event *event, int fd)
{
    if (fd < 0)
        return false;
    if (event->kind == EVENT_RAW_TRACEPOINT || event->kind == EVENT_BARE_TRACEPOINT)
        VEC_PUSH(&set->arena, &set->links, fd);
    else
        VEC_PUSH(&set->arena, &set->slow_links, fd);
    if (event_is_kprobe(event))
        VEC_PUSH(&set->arena, &set->kprobe_links, fd);
    return true;
}

static void advance(struct attachments *set)
{
    progress_report(&set->progress, ++set->steps_done);
}

/* A probe on static functions that share a name needs only one of them. */
static bool add_one_by_one(struct attachments *set, const struct event *event,
                           const struct place *places, size_t count, int program_fd,
                           struct error *err)
{
    bool has_any = false;
    for (const struct place *place = places; place < places + count; place++) {
        has_any |= keep_link(set, event, link_place(event, place, program_fd));
        if (place + 1 == places + count || place[1].cookie != place->cookie) {
            if (!has_any &&
                !go_without(set, count > 1 || event_is_uprobe(event) ? place->name : event->name,
                            place->is_optional, err))
                return false;
            has_any = false;
        }
        advance(set);
    }
    return true;
}

/* The kernel does not say which function it objects to, so halving finds it. */
static bool add_together(struct attachments *set, const struct event *event,
                         const struct place *places, size_t count, int program_fd,
                         struct error *err)
{
    if (keep_link(set, event, link_places(event, places, count, program_fd)))
        return true;
    if (count == 1 || errno == ESRCH)
        return go_without(set, places->name, places->is_optional, err);
    if (errno != EINVAL && errno != ENOENT && errno != ENOEXEC && errno != KERNEL_ENOTSUPP)
        return cannot_attach(event->name, err);
    size_t half = count / 2;
    return add_together(set, event, places, half, program_fd, err) &&
           add_together(set, event, places + half, count - half, program_fd, err);
}

bool attachments_add(struct attachments *set, const struct event *event, int program_fd,
                     struct error *err)
{
    struct place only = { event->function, event->module, .tracepoint_id = event->tracepoint_id,
                          .is_optional = event->is_optional };
    const struct place *places = event->places.count ? event->places.items : &only;
    size_t count = MAX(event->places.count, 1);
    bool succeeded = true;
    switch (event->kind) {
    case EVENT_REQUEST:
    case EVENT_PACKET_SITE:
        break;
    case EVENT_TIMER:
        timers_add(set->timers, event, (struct timer_work){ program_fd });
        break;
    case EVENT_CPU_CLOCK:
        succeeded = add_clocks(set, event, program_fd, err);
        break;
    case EVENT_RAW_TRACEPOINT:
    case EVENT_FENTRY:
    case EVENT_FEXIT:
        succeeded = keep_link(set, event, bpf_raw_tracepoint_open(NULL, program_fd)) ||
                    go_without(set, event->name, event->is_optional, err);
        break;
    case EVENT_BARE_TRACEPOINT:
    case EVENT_TRACEPOINT:
    case EVENT_KPROBE:
    case EVENT_KRETPROBE:
    case EVENT_UPROBE:
    case EVENT_URETPROBE:
        if (!event->is_multi)
            return add_one_by_one(set, event, places, count, program_fd, err);
        succeeded = add_together(set, event, places, count, program_fd, err);
        break;
    }
    advance(set);
    return succeeded;
}

void attachments_add_timer(struct attachments *set, const struct event *event,
                           void (*fire)(void *context), void *context)
{
    timers_add(set->timers, event, (struct timer_work){ -1, fire, context });
}

uint64_t attachments_misses(const struct attachments *set)
{
    uint64_t misses = 0;
    VEC_EACH (fd, &set->kprobe_links)
        misses += link_misses(*fd);
    return misses;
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

/* False if none is left. */
static bool close_next(struct attachments *set)
{
    size_t next = __atomic_fetch_add(&set->next_to_close, 1, __ATOMIC_RELAXED);
    if (next >= set->slow_links.count)
        return false;
    close_fd(&set->slow_links.items[next]);
    return true;
}

static void *close_slow_links(void *set)
{
    while (close_next(set)) {
    }
    return NULL;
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
    struct progress progress = { set->progress.notifier, "detached", "events",
                                 set->slow_links.count };
    progress_report(&progress, 0);
    while (close_next(set))
        progress_report(&progress,
                        MAX(__atomic_load_n(&set->next_to_close, __ATOMIC_RELAXED), started) -
                            started);
    while (started)
        pthread_join(closers[--started], NULL);
}

void attachments_hand_over(struct attachments *from, struct attachments *to)
{
    VEC_EACH (fd, &from->slow_links)
        VEC_PUSH(&to->arena, &to->slow_links, *fd);
    from->slow_links.count = 0;
    attachments_close(from);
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
