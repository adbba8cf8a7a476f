/* Threads and processes beginning and ending. */
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "replay/record/files.h"
#include "replay/record/relay.h"

struct thread *thread_add(struct recorder *recorder, pid_t tid, pid_t process)
{
    struct thread *thread = must_calloc(1, sizeof(*thread));
    thread->task.host = tid;
    thread->process = process;
    VEC_PUSH(&recorder->arena, &recorder->threads, thread);
    recorder->processes_seen[process % PID_LIMIT / 8] |= (uint8_t)(1U << process % 8);
    return thread;
}

bool was_ever_recorded(const struct recorder *recorder, pid_t process)
{
    return recorder->processes_seen[process % PID_LIMIT / 8] >> process % 8 & 1;
}

void thread_free(struct thread *thread)
{
    space_release(thread->task.space);
    arena_free(&thread->call.arena);
    free(thread);
}

static struct clone_args clone_arguments(const struct thread *thread)
{
    const struct call *call = &thread->call;
    struct clone_args arguments = { 0 };
    if (call->number == SYS_clone3)
        task_read(&thread->task, call->args[0], &arguments, CLONE_ARGS_SIZE_VER0);
    else if (call->number == SYS_vfork)
        arguments.flags = CLONE_VM | CLONE_VFORK;
    else if (call->number == SYS_clone)
        arguments = (struct clone_args){ .flags = call->args[0],
                                         .pidfd = call->args[2],
                                         .parent_tid = call->args[2],
                                         .child_tid = call->args[3] };
    return arguments;
}

void before_clone(struct recorder *recorder, struct thread *thread)
{
    if (clone_arguments(thread).flags & CLONE_UNTRACED)
        recorder_stop(recorder, thread, "clone with CLONE_UNTRACED is not supported");
}

static void log_wiped_areas(struct recorder *recorder, const struct space *space)
{
    for (const struct area *area = space->areas; area < space->areas + space->area_count; area++) {
        struct map zeros = { area->start, area->end - area->start, .protection = area->protection };
        if (area->flags & AREA_WIPED_ON_FORK)
            LOG_PUT(recorder->log, ITEM_MAP, zeros);
    }
}

void thread_spawned(struct recorder *recorder, struct thread *parent)
{
    struct clone_args arguments = clone_arguments(parent);
    pid_t tid = (pid_t)tracee_event_message(parent->task.host);
    if (!tid)
        return;
    int status = recorder->newborn == tid ? recorder->newborn_status : tracee_wait(tid);
    recorder->newborn = 0;
    struct thread *child =
        thread_add(recorder, tid, arguments.flags & CLONE_THREAD ? parent->process : tid);
    child->has_status = stop_is_final(status);
    child->status = status;
    child->heap_end = parent->heap_end;
    child->is_undumpable = parent->is_undumpable;
    child->has_own_filter = parent->has_own_filter;
    if (arguments.flags & CLONE_CHILD_CLEARTID)
        child->cleared_tid_address = arguments.child_tid;
    struct spawn spawn = { (uint32_t)tid, (uint32_t)child->process,
                           !!(arguments.flags & CLONE_VM) };
    if (spawn.shares_memory) {
        child->task.space = parent->task.space;
        child->task.space->users++;
    } else {
        child->task.space = space_fork(parent->task.space, tid);
    }
    task_import_registers(&child->task);

    parent->call.has_entered = false;
    call_log_entry(recorder, parent);
    LOG_PUT(recorder->log, ITEM_SPAWN, spawn);
    journal_select(recorder, child);
    journal_registers(recorder, child, false);
    if (!spawn.shares_memory)
        log_wiped_areas(recorder, child->task.space);
    if (arguments.flags & CLONE_CHILD_SETTID)
        journal_memory(recorder, child, arguments.child_tid, sizeof(pid_t));
    journal_select(recorder, parent);
    if (arguments.flags & CLONE_PARENT_SETTID)
        journal_memory(recorder, parent, arguments.parent_tid, sizeof(pid_t));
    if (arguments.flags & CLONE_PIDFD)
        journal_memory(recorder, parent, arguments.pidfd, sizeof(int));
}

void before_exit(struct recorder *recorder, struct thread *thread)
{
    call_log_entry(recorder, thread);
    journal_end_event(recorder, thread);
}

void before_exec(struct recorder *recorder, struct thread *thread)
{
    call_log_entry(recorder, thread);
    recorder->execing = thread;
    parting_foresee(thread, thread->process);
}

void after_set_tid_address(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    thread->cleared_tid_address = thread->call.args[0];
}

void before_kill(struct recorder *recorder, struct thread *thread)
{
    (void)recorder;
    relay_set_sender(thread->process);
}

/* A victim must not be taken for a thread that can run, or its last stop would go unseen. */
void after_kill(struct recorder *recorder, struct thread *thread)
{
    const struct call *call = &thread->call;
    relay_set_sender(0);
    bool is_by_thread = call->number == SYS_tgkill || call->number == SYS_rt_tgsigqueueinfo;
    if (call->result != 0 || call->args[is_by_thread ? 2 : 1] != SIGKILL)
        return;
    VEC_EACH (each, &recorder->threads) {
        siginfo_t info;
        struct thread *other = *each;
        if (other->state == THREAD_READY && !other->has_status &&
            (!tracee_get_signal(other->task.host, &info) || info.si_code >> 8 == PTRACE_EVENT_EXIT))
            schedule_await(recorder, other, false);
    }
}

/* Until the thread has let go of its memory. A leader then lingers, and is not reported. */
static void await_departure(struct recorder *recorder, struct thread *thread)
{
    for (;;) {
        schedule_collect(recorder, thread->task.host != thread->process);
        if (thread->has_status)
            return;
        char state = tracee_state(thread->task.host);
        if (state != 'R' && state != 'D')
            return;
        sched_yield();
    }
}

/* Stands in for a thread's last instructions, whose writes other processes may yet read. */
static void log_shared_memory(struct recorder *recorder, const struct thread *thread)
{
    const struct space *space = thread->task.space;
    bool has_survivors = false, shares_all = false;
    VEC_EACH (other, &recorder->threads) {
        bool survives = (*other)->process != thread->process && (*other)->state != THREAD_GONE;
        has_survivors |= survives;
        shares_all |= survives && (*other)->task.space == space;
    }
    if (shares_all)
        recorder_stop(recorder, thread, "it was killed while it ran in another process's memory");
    for (size_t i = 0; has_survivors && i < space->area_count; i++) {
        const struct area *area = &space->areas[i];
        if (area->flags & MAPPED_SHARED && area->protection & PROT_WRITE)
            journal_memory(recorder, thread, area->start, area->end - area->start);
    }
}

void thread_end(struct recorder *recorder, struct thread *thread, int status)
{
    bool is_stopped = WIFSTOPPED(status);
    uint64_t result = is_stopped ? tracee_event_message(thread->task.host) : (uint64_t)status;
    journal_event(recorder, thread, EVENT_EXIT, 0, result);
    if (thread->is_lost)
        log_shared_memory(recorder, thread);
    if (is_stopped) {
        parting_foresee(thread, thread->task.host);
        bool writes = parting_log(recorder, thread);
        tracee_resume(thread->task.host, PTRACE_CONT, 0);
        if (writes && !(recorder->execing && recorder->execing->process == thread->process))
            await_departure(recorder, thread);
    }
    if (recorder->writer == thread)
        recorder->writer = NULL;
    if (recorder->execing == thread)
        recorder->execing = NULL;
    thread->state = THREAD_GONE;
    thread->has_status = false;
    bool was_last = thread->task.space->users == 1;
    space_release(thread->task.space);
    thread->task.space = NULL;
    if (was_last)
        files_collect(recorder);
}

void process_end(struct recorder *recorder, pid_t process)
{
    for (bool remains = true; remains && !recorder->has_failed;) {
        bool has_ended_one = false;
        remains = false;
        for (size_t i = recorder->threads.count; i-- > 0;) {
            struct thread *thread = recorder->threads.items[i];
            if (thread->process != process || thread->state == THREAD_GONE)
                continue;
            if (thread->has_status && stop_is_final(thread->status)) {
                thread_end(recorder, thread, take_status(thread));
                has_ended_one = true;
            } else {
                remains = true;
            }
        }
        if (remains && !has_ended_one)
            schedule_collect(recorder, true);
    }
}
