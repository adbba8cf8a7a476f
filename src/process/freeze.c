#include "process/freeze.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>

#define USER_64_BIT_SEGMENT 0x33
#define ROUNDS_BETWEEN_CHECKS 64

void frozen_thaw(struct frozen_thread *thread)
{
    tracee_resume(thread->tid, PTRACE_CONT, 0);
    thread->is_running = true;
}

/* An exec may have given the number to a thread that was seized, but never asked to stop. */
static bool ask_again(pid_t tid)
{
    tracee_resume(tid, PTRACE_INTERRUPT, 0);
    return tracee_state(tid) != 'Z';
}

/* False if the thread has gone. */
static bool look_at(struct frozen_thread *thread, unsigned round)
{
    int status = 0;
    enum stop_outcome outcome = stops_poll(thread->tid, &status);
    if (outcome == STOP_NOT_YET)
        return round % ROUNDS_BETWEEN_CHECKS || ask_again(thread->tid);
    if (outcome == STOP_GONE)
        return false;
    stops_hide(thread->tid);
    if (stop_event(status) == PTRACE_EVENT_STOP) {
        thread->is_running = false;
        return tracee_get_registers(thread->tid, &thread->registers);
    }
    tracee_resume(thread->tid, PTRACE_INTERRUPT, 0);
    tracee_resume(thread->tid, PTRACE_CONT, stop_signal(status));
    return true;
}

static bool await_survivors(struct frozen *frozen, struct error *err)
{
    uint64_t since_ns = monotonic_ns();
    for (unsigned round = 1;; round++) {
        pid_t running = 0;
        size_t kept = 0;
        VEC_EACH (thread, &frozen->threads) {
            if (thread->is_running && !look_at(thread, round))
                continue;
            running = thread->is_running ? thread->tid : running;
            frozen->threads.items[kept++] = *thread;
        }
        frozen->threads.count = kept;
        if (!running)
            return true;
        if (monotonic_ns() - since_ns > STOP_PATIENCE_NS)
            return fail(err, NOWHERE, 0, "thread %d of pid %d will not stop", running, frozen->pid);
        stops_pause(round);
    }
}

static bool has_survivors(const struct frozen *frozen, struct error *err)
{
    return frozen->threads.count || fail(err, NOWHERE, ESRCH, "cannot stop pid %d", frozen->pid);
}

bool frozen_await(struct frozen *frozen, struct error *err)
{
    return await_survivors(frozen, err) && has_survivors(frozen, err);
}

static bool is_known(const struct frozen *frozen, pid_t tid)
{
    VEC_EACH (thread, &frozen->threads)
        if (thread->tid == tid)
            return true;
    return false;
}

/* Says in *found whether there were any. */
static bool seize_new_threads(struct frozen *frozen, bool *found, struct error *err)
{
    AUTO_ARENA struct arena arena = { 0 };
    thread_list tids = threads_of(&arena, frozen->pid);
    *found = false;
    VEC_EACH (tid, &tids) {
        if (is_known(frozen, *tid))
            continue;
        int cause = stops_seize(*tid, 0) ? 0 : errno;
        char state = cause ? tracee_state(*tid) : 'R';
        bool has_ended = cause == ESRCH || state == 'Z' || state == 'X';
        /* One that is held already has gone through exec, and has taken the process's number. */
        if (!cause ||
            (!has_ended && strtol(status_field(&arena, *tid, "TracerPid"), NULL, 10) == gettid())) {
            tracee_resume(*tid, PTRACE_INTERRUPT, 0);
            VEC_PUSH(&frozen->arena, &frozen->threads, (struct frozen_thread){ *tid, true });
            *found = true;
            continue;
        }
        if (!has_ended)
            return stops_refusal(frozen->pid, cause, err);
        /* It may have started another before it went. */
        *found |= *tid != frozen->pid && state == 'X';
    }
    return true;
}

/* An exec kills threads that have stopped, and gives the number of the first to its own. */
static bool lost_stopped_threads(struct frozen *frozen)
{
    bool is_any_lost = false;
    VEC_EACH (thread, &frozen->threads) {
        if (thread->is_running || tracee_get_registers(thread->tid, &thread->registers))
            continue;
        thread->is_running = is_any_lost = true;
    }
    return is_any_lost;
}

bool frozen_settle(struct frozen *frozen, struct error *err)
{
    VEC_EACH (thread, &frozen->threads)
        if (thread->is_running)
            tracee_resume(thread->tid, PTRACE_INTERRUPT, 0);
    /* Only a list that is made while all known threads stand still can be complete. */
    bool found = false;
    if (!frozen->threads.count && !seize_new_threads(frozen, &found, err))
        return false;
    do {
        if (!await_survivors(frozen, err) || !seize_new_threads(frozen, &found, err))
            return false;
    } while (found || lost_stopped_threads(frozen));
    return has_survivors(frozen, err);
}

struct session {
    struct frozen frozen;
    frozen_work *work;
    void *context;
    struct error *err;
    bool succeeded;
};

static bool do_work(struct session *session)
{
    struct frozen *frozen = &session->frozen;
    if (!frozen_settle(frozen, session->err))
        return false;
    pid_t tid = frozen->threads.items[0].tid;
    if (frozen->threads.items[0].registers.cs != USER_64_BIT_SEGMENT)
        return fail(session->err, NOWHERE, 0, "pid %d is not a 64-bit program", frozen->pid);
    frozen->memory = memory_open(tid);
    if (frozen->memory < 0)
        return fail(session->err, NOWHERE, errno, "cannot open the memory of pid %d", frozen->pid);
    bool succeeded = maps_read(&frozen->arena, tid, &frozen->mappings, session->err) &&
                     session->work(frozen, session->context, session->err);
    frozen_remove_stub(frozen);
    close_fd(&frozen->memory);
    return succeeded;
}

/* A thread that would not stop cannot be detached from, except by the end of this one. */
static void *run_session(void *context)
{
    struct session *session = context;
    session->succeeded = do_work(session);
    VEC_EACH (thread, &session->frozen.threads)
        tracee_resume(thread->tid, PTRACE_DETACH, 0);
    return NULL;
}

bool freeze_process(pid_t pid, frozen_work *work, void *context, struct error *err)
{
    struct session session = { { pid, -1 }, work, context, err };
    pthread_t thread;
    struct reaper reaper;
    int cause = reaper_start(&reaper, pid);
    if (!cause) {
        cause = pthread_create(&thread, NULL, run_session, &session);
        if (!cause)
            pthread_join(thread, NULL);
        reaper_stop(&reaper);
    }
    arena_free(&session.frozen.arena);
    return cause ? fail(err, NOWHERE, cause, "cannot start a thread") : session.succeeded;
}

bool freeze_held(pid_t pid, frozen_work *work, void *context, struct error *err)
{
    struct session session = { { pid, -1 }, work, context, err };
    /* It may be held inside execve(), which has yet to set its registers for good. */
    struct frozen_thread thread = { pid };
    tracee_resume(pid, PTRACE_INTERRUPT, 0);
    frozen_thaw(&thread);
    VEC_PUSH(&session.frozen.arena, &session.frozen.threads, thread);
    bool succeeded = frozen_await(&session.frozen, err) && do_work(&session);
    arena_free(&session.frozen.arena);
    return succeeded;
}
