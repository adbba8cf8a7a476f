#include "kernel/timers.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/arena.h"
#include "kernel/machine.h"
#include "kernel/objects.h"

struct timer {
    uint64_t interval_ns, due_ns;
    struct timer_work work;
};

struct timers {
    struct arena arena;
    VEC(struct timer) list;
    int cpu;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t stop_signal;
    bool is_running, must_stop, has_failed;
    struct error failure;
};

struct timers *timers_open(void)
{
    struct timers *timers = must_calloc(1, sizeof(*timers));
    pthread_mutex_init(&timers->lock, NULL);
    pthread_cond_init(&timers->stop_signal, NULL);
    return timers;
}

void timers_add(struct timers *timers, const struct event *event, struct timer_work work)
{
    timers->cpu = event->cpu;
    VEC_PUSH(&timers->arena, &timers->list, (struct timer){ event->interval_ns, 0, work });
}

/* Of those due together, the one that was added first. */
static struct timer *next_due(struct timers *timers)
{
    struct timer *next = timers->list.items;
    for (size_t i = 1; i < timers->list.count; i++)
        if (timers->list.items[i].due_ns < next->due_ns)
            next = &timers->list.items[i];
    return next;
}

/* False if the thread must stop instead. */
static bool wait_until(struct timers *timers, uint64_t due_ns)
{
    struct timespec due = { (time_t)(due_ns / NS_PER_S), (long)(due_ns % NS_PER_S) };
    pthread_mutex_lock(&timers->lock);
    while (!timers->must_stop && monotonic_ns() < due_ns)
        pthread_cond_clockwait(&timers->stop_signal, &timers->lock, CLOCK_MONOTONIC, &due);
    bool goes_on = !timers->must_stop;
    pthread_mutex_unlock(&timers->lock);
    return goes_on;
}

static void *run_timers(void *context)
{
    struct timers *timers = context;
    cpu_set_t former;
    prctl(PR_SET_TIMERSLACK, 1UL);
    bool is_well = timers->cpu == EVERY_CPU || pin_thread(timers->cpu, &former, &timers->failure);
    while (is_well) {
        struct timer *timer = next_due(timers);
        if (!wait_until(timers, timer->due_ns))
            return NULL;
        timer->due_ns += timer->interval_ns;
        if (timer->work.fire)
            timer->work.fire(timer->work.context);
        else
            is_well = run_program(timer->work.program_fd, NULL, &timers->failure);
    }
    timers->has_failed = true;
    return NULL;
}

bool timers_start(struct timers *timers, struct error *err)
{
    if (!timers->list.count)
        return true;
    uint64_t now_ns = monotonic_ns();
    VEC_EACH (timer, &timers->list)
        timer->due_ns = now_ns + timer->interval_ns;
    int cause = pthread_create(&timers->thread, NULL, run_timers, timers);
    timers->is_running = cause == 0;
    return timers->is_running || fail(err, NOWHERE, cause, "cannot start a thread for tick probes");
}

bool timers_stop(struct timers *timers, struct error *err)
{
    if (!timers->is_running)
        return true;
    pthread_mutex_lock(&timers->lock);
    timers->must_stop = true;
    pthread_cond_signal(&timers->stop_signal);
    pthread_mutex_unlock(&timers->lock);
    pthread_join(timers->thread, NULL);
    timers->is_running = false;
    if (timers->has_failed)
        *err = timers->failure;
    return !timers->has_failed;
}

void timers_close(struct timers *timers)
{
    struct error ignored;
    timers_stop(timers, &ignored);
    pthread_cond_destroy(&timers->stop_signal);
    pthread_mutex_destroy(&timers->lock);
    arena_free(&timers->arena);
    free(timers);
}
