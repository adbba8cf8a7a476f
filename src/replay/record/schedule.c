/*
 * Who runs next, and for how long. Ordinarily threads take equal turns. In chaos a turn is as
 * likely to last ten ticks as ten thousand, it ends beside a store to memory, and now and then a
 * thread is left out for a while, as on a machine that is busy.
 */
#include <errno.h>
#include <sys/wait.h>

#include "replay/record/recorder.h"

#define SLICE_TICKS 400000
#define LONE_SLICE_TICKS 8000000
#define NEWBORNS_PER_ROUND 16
#define CHAOS_SLICE_BITS 20
#define CHAOS_STORE_BITS 5
#define CHAOS_REST_BITS 8

static uint64_t random_below(struct recorder *recorder, uint64_t limit)
{
    uint64_t value = recorder->random += 0x9e3779b97f4a7c15; /* SplitMix64 */
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return (value ^ value >> 31) % limit;
}

static uint64_t random_magnitude(struct recorder *recorder, unsigned bits)
{
    return random_below(recorder, UINT64_C(2) << random_below(recorder, bits));
}

static struct thread *find_thread(const struct recorder *recorder, pid_t tid, int status)
{
    /* A thread takes over the id of its process as it execs. */
    if (stop_event(status) == PTRACE_EVENT_EXEC && recorder->execing)
        return recorder->execing;
    VEC_EACH (thread, &recorder->threads)
        if ((*thread)->task.host == tid && (*thread)->state != THREAD_GONE)
            return *thread;
    return NULL;
}

static void file_status(struct recorder *recorder, pid_t tid, int status)
{
    if (tid == recorder->root && !WIFSTOPPED(status) && !recorder->root_has_ended) {
        recorder->root_has_ended = true;
        recorder->root_status = status;
    }
    struct thread *thread = find_thread(recorder, tid, status);
    if (thread) {
        thread->has_status = true;
        thread->status = status;
    } else {
        recorder->newborn = tid;
        recorder->newborn_status = status;
        if (stop_event(status) == PTRACE_EVENT_EXIT)
            tracee_resume(tid, PTRACE_CONT, 0);
    }
}

void schedule_collect(struct recorder *recorder, bool waits)
{
    int status;
    pid_t tid;
    while ((tid = waitpid(-1, &status, __WALL | (waits ? 0 : WNOHANG))) > 0) {
        file_status(recorder, tid, status);
        if (waits)
            return;
    }
    if (tid < 0 && errno == ECHILD) {
        VEC_EACH (thread, &recorder->threads)
            if (!(*thread)->has_status)
                file_status(recorder, (*thread)->task.host, SIGKILL);
        file_status(recorder, recorder->root, SIGKILL);
    }
    recorder_tend(recorder);
}

int take_status(struct thread *thread)
{
    thread->has_status = false;
    return thread->status;
}

static bool can_run(const struct recorder *recorder, const struct thread *thread)
{
    if (thread->state == THREAD_GONE)
        return false;
    return thread->has_status ||
           (thread->state == THREAD_READY && !(thread->wants_output && recorder->writer));
}

static bool another_can_run(const struct recorder *recorder, const struct thread *thread)
{
    VEC_EACH (other, &recorder->threads)
        if (*other != thread && can_run(recorder, *other))
            return true;
    return false;
}

/* execve() waits for the other threads of its process to die, and they wait for us. */
static void see_out_siblings(struct recorder *recorder, const struct thread *thread)
{
    VEC_EACH (each, &recorder->threads) {
        struct thread *other = *each;
        if (other != thread && other->process == thread->process && other->state != THREAD_GONE &&
            other->has_status && stop_is_final(other->status))
            thread_end(recorder, other, take_status(other));
    }
}

bool schedule_await(struct recorder *recorder, struct thread *thread, bool may_leave)
{
    while (!thread->has_status && !recorder->has_failed) {
        if (recorder->execing == thread)
            see_out_siblings(recorder, thread);
        if (!may_leave || !another_can_run(recorder, thread)) {
            if (!thread->has_status)
                schedule_collect(recorder, true);
            continue;
        }
        schedule_collect(recorder, false);
        if (thread->has_status)
            break;
        char state = tracee_state(thread->task.host);
        if (state == 'S' || state == 'D')
            return false;
        sched_yield();
    }
    return thread->has_status;
}

void schedule_await_running(struct recorder *recorder, struct thread *thread)
{
    while (!thread->has_status) {
        schedule_collect(recorder, true);
        /* The agent's calls rarely wait, but opening a FIFO may, for a thread that we hold. */
        if (!thread->has_status && another_can_run(recorder, thread) &&
            tracee_state(thread->task.host) == 'S')
            tracee_resume(thread->task.host, PTRACE_INTERRUPT, 0);
    }
}

static void sweep(struct recorder *recorder)
{
    size_t kept = 0, next = recorder->next_thread;
    for (size_t i = 0; i < recorder->threads.count; i++) {
        struct thread *thread = recorder->threads.items[i];
        if (thread->state != THREAD_GONE) {
            recorder->threads.items[kept++] = thread;
        } else {
            recorder->next_thread -= i < next;
            thread_free(thread);
        }
    }
    recorder->threads.count = kept;
}

static struct thread *pick_in_order(struct recorder *recorder)
{
    size_t count = recorder->threads.count;
    /* Newborns join at the end, so a chain of forks could keep a round going for ever. */
    if (recorder->turn >= recorder->round_ends_at)
        recorder->next_thread = count;
    for (size_t i = 0; i < count; i++) {
        size_t index = (recorder->next_thread + i) % count;
        if (can_run(recorder, recorder->threads.items[index])) {
            if (index < recorder->next_thread)
                recorder->round_ends_at = recorder->turn + count + NEWBORNS_PER_ROUND;
            recorder->next_thread = index + 1;
            return recorder->threads.items[index];
        }
    }
    return NULL;
}

static struct thread *pick_at_random(struct recorder *recorder)
{
    struct thread *awake = NULL, *resting = NULL;
    uint64_t awake_count = 0;
    VEC_EACH (each, &recorder->threads) {
        if (!can_run(recorder, *each))
            continue;
        if ((*each)->rest_until > recorder->turn)
            resting = resting && resting->rest_until < (*each)->rest_until ? resting : *each;
        else if (random_below(recorder, ++awake_count) == 0)
            awake = *each;
    }
    return awake ? awake : resting;
}

static void set_slice(struct recorder *recorder, struct thread *thread)
{
    recorder->turn++;
    recorder->extra_stores = 0;
    recorder->slice = recorder->threads.count > 1 ? SLICE_TICKS : LONE_SLICE_TICKS;
    if (!recorder->options->is_chaotic || recorder->threads.count == 1)
        return;
    recorder->slice =
        random_below(recorder, 2) ? (int64_t)random_magnitude(recorder, CHAOS_SLICE_BITS) : 0;
    recorder->extra_stores = 1 + (unsigned)random_magnitude(recorder, CHAOS_STORE_BITS);
    recorder->ends_after_store = random_below(recorder, 2);
    if (random_below(recorder, 2))
        thread->rest_until = recorder->turn + random_magnitude(recorder, CHAOS_REST_BITS);
}

void schedule_end_turn(struct recorder *recorder)
{
    recorder->slice = 0;
    recorder->extra_stores = 0;
}

struct thread *schedule_next(struct recorder *recorder)
{
    sweep(recorder);
    for (bool waits = false; recorder->threads.count && !recorder->has_failed; waits = true) {
        schedule_collect(recorder, waits);
        struct thread *thread =
            recorder->options->is_chaotic ? pick_at_random(recorder) : pick_in_order(recorder);
        if (thread) {
            set_slice(recorder, thread);
            return thread;
        }
    }
    return NULL;
}
